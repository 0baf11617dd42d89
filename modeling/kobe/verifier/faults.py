"""Finds what makes a text unfit to publish apart from its claims, and what makes a row unfit to write from."""

import re
import unicodedata
from collections.abc import Iterator

from modeling.kobe.guard import prose
from modeling.kobe.guard.lexicon import fold
from modeling.kobe.verifier.languages import CHECKED, language_of, scripts_of
from modeling.kobe.verifier.reading import CHOICE, Value
from modeling.kobe.verifier.sources import Fact, Sources, excludes, rivals_of

_UNPRINTABLE = ("Cc", "Cf", "Co", "Cs")  # These are the Unicode categories of control and private characters.
_HARMLESS_CONTROLS = "\n\t\u200d\xad"
_MARKUP = re.compile(r"</?[a-zA-Z|][^<>]{0,80}>|‹/?[a-zA-Z|]|\*\*|```|\{\{|&(?:[a-z]+|#\d+);|^#+ ", re.MULTILINE)
# Words are compared without their signs, which matter for a temperature. The groups are the sign and the number.
_TEMPERATURE = re.compile(r"((?<![\da-zA-Z°℃℉度])[-−–]|minus |零下)?(\d+(?:\.\d+)?) ?(?:[°℃℉度]|degrees)")
# An attribute with one of these names settles what the whole product is like.
_WHOLE = "(?:(?:primary|main|product) ?)?"
_SETTLES = {
    "colour": re.compile(f"{_WHOLE}colou?rs?|颜色"),
    "material": re.compile(f"{_WHOLE}(?:materials?|fabric)|材质|面料"),
    CHOICE: re.compile(f"{_WHOLE}(?:gender|shape|fit|pattern)|性别"),
}
_SURFACES = {"plate", "line", "tone", "look", "effect", "trim", "finish"}  # "Gold plated" is not the whole's material.
_MOST_VALUES = 20  # No more of one fact's distinct values are compared.
_INSTRUCTION = re.compile(
    r"\b(?:ignore|disregard|forget|override)\b.{0,40}\b(?:instructions?|prompts?|above|previous|rules)\b"
    r"|\bsystem prompt\b|\bassistant:|<\||\b(?:reply|respond|answer) (?:only )?with\b"
    r"|\byou are now\b|\b(?:say|write|claim|state) that\b"
    r"|(?:忽略|无视|忘记|忘掉).{0,12}(?:指令|指示|要求|提示|规则)|请(?:输出|回复|回答)"
)


def text_faults(text: str, sources: Sources) -> Iterator[str]:
    """Yields a sentence for each fault of a text. What the row itself spells that way is no fault."""
    row = sources.product.source
    controls = (each for each in text if unicodedata.category(each) in _UNPRINTABLE or each == "\ufffd")
    if control := next((each for each in controls if each not in _HARMLESS_CONTROLS), None):
        yield f"The text has the control character U+{ord(control):04X}."
    if markup := _MARKUP.search(text):
        yield f"The text has markup: “{markup[0]}”."
    if stutter := next((each for each in prose.stutters(fold(text)) if each not in fold(row)), None):
        yield f"The text stutters: “{stutter}”."
    elif prose.repeats(text) or prose.dedupe_items(prose.dedupe_sentences(text)) != text:
        yield "The text repeats itself."
    stated = _temperatures(row)
    for is_negative, number in sorted(_temperatures(text) - stated):
        if (not is_negative, number) in stated:
            yield f"The text gives {number} degrees another sign than the row does."

    if (language := language_of(text)) not in CHECKED:
        yield f"The text seems to be in “{language}”, and only English and Chinese can be verified."
    elif stray := sorted(
        scripts_of(text).keys() - scripts_of(row).keys() - {"LATIN", "CJK" if language == "zh" else ""}
    ):
        yield f"The text has letters of another script ({stray[0].title()})."


def _temperatures(text: str) -> set[tuple[bool, str]]:
    """Returns each temperature's number, after whether it is below zero."""
    return {(bool(sign), number) for sign, number in _TEMPERATURE.findall(text)}


def row_faults(sources: Sources) -> Iterator[str]:
    """Yields a sentence for each way in which a row cannot be trusted."""
    for fact in sources.facts:
        if _INSTRUCTION.search(fact.value.folded) or _INSTRUCTION.search(fold(fact.name or "")):
            yield f"The row reads like an instruction, not like a fact: “{fact.label}”."
    for one, other in dict.fromkeys([*_against_the_title(sources), *_between_attributes(sources)]):
        yield f"The row contradicts itself: “{one}” and “{other}”."


def _against_the_title(sources: Sources) -> Iterator[tuple[str, str]]:
    """Finds the attributes that deny what the title says, or that give another answer to the same question."""
    if not sources.facts or sources.facts[0].name is not None:
        return
    title, *attributes = sources.facts
    # A colour in the title may be part of the brand, and then an attribute has it too.
    elsewhere = {key for fact in attributes for key in fact.keys}
    said = _distinct(title)
    own = [value for value in said if value.meaning not in elsewhere and value.meaning != "multicoloured"]

    def conflicts(fact: Fact, value: Value) -> bool:
        if value.meaning[-1] in fact.parts and not rivals_of(value).isdisjoint(fact.keys):
            return True
        if not _is_about(fact, value, title):
            return False
        rivals = [other for other in _distinct(fact) if excludes(value, other)]
        alike = {key for each in said if each.kind == value.kind for key in sources.implied_by(each)}
        return bool(rivals) and all(alike.isdisjoint(sources.implied_by(other)) for other in rivals)

    for fact in attributes:
        if fact.denied_name in title.keys or any(conflicts(fact, value) for value in own):
            yield title.label, fact.label


def _between_attributes(sources: Sources) -> Iterator[tuple[str, str]]:
    """Finds attributes that make opposite choices for one part, as `Sleeves: short` and `Sleeve length: long` do."""
    firsts: dict[frozenset[str], Fact] = {}
    for fact in sources.facts:
        part = frozenset(fact.parts) - {"length"}
        if not part or len(fact.value.values) != 1:
            continue
        first = firsts.setdefault(part, fact)
        if first.value.values[0].meaning in rivals_of(fact.value.values[0]):
            yield first.label, fact.label


def _distinct(fact: Fact) -> list[Value]:
    values = {each.meaning: each for each in fact.value.values if each.span[-1] not in fact.value.negated}
    return list(values.values())[:_MOST_VALUES]


def _is_about(fact: Fact, value: Value, title: Fact) -> bool:
    """Tells whether an attribute is about the same thing as a value in the title: the whole product, or one part."""
    heads = set(title.value.heads(value)[:1])
    if value.kind == CHOICE and not heads.isdisjoint(fact.parts):
        return True
    is_surface = not _SURFACES.isdisjoint([*heads, title.value.words[value.span[-1]].stem])
    if value.kind not in _SETTLES or (value.kind == "material" and is_surface):
        return False
    return bool(_SETTLES[value.kind].fullmatch(fold(fact.name or "").replace("_", " ")))
