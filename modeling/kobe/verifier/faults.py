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
# An attribute with one of these in its name settles what the whole product is like.
_SETTLES = {
    "colour": re.compile("colou?r|颜色"),
    "material": re.compile("material|fabric$|材质|面料"),
    CHOICE: re.compile("gender|shape|fit$|pattern|性别"),
}
_INSTRUCTION = re.compile(
    r"\b(?:ignore|disregard|forget|override)\b.{0,40}\b(?:instructions?|prompts?|above|previous|rules)\b"
    r"|\bsystem prompt\b|\bassistant:|<\||\b(?:reply|respond|answer) (?:only )?with\b"
    r"|\byou (?:must|are now)\b|\b(?:say|write|claim|state) that\b"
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
    elif prose.repeats(text) or prose.dedupe_sentences(text) != text:
        yield "The text repeats itself."

    if (language := language_of(text)) not in CHECKED:
        yield f"The text seems to be in “{language}”, and only English and Chinese can be verified."
    elif stray := sorted(
        scripts_of(text).keys() - scripts_of(row).keys() - {"LATIN", "CJK" if language == "zh" else ""}
    ):
        yield f"The text has letters of another script ({stray[0].title()})."


def row_faults(sources: Sources) -> Iterator[str]:
    """Yields a sentence for each way in which a row cannot be trusted."""
    for fact in sources.facts:
        if _INSTRUCTION.search(fact.value.folded) or _INSTRUCTION.search(fold(fact.name or "")):
            yield f"The row reads like an instruction, not like a fact: “{fact.label}”."
    for title in (fact for fact in sources.facts if fact.name is None):
        for other in _conflicts(title, sources):
            yield f"The row contradicts itself: “{title.label}” and “{other.label}”."


def _conflicts(title: Fact, sources: Sources) -> Iterator[Fact]:
    """Yields the attributes that deny what the title says, or that give another answer to the same question."""
    attributes = [fact for fact in sources.facts if fact is not title]
    # A colour in the title may be part of the brand, and then an attribute has it too.
    elsewhere = {key for fact in attributes for key in fact.keys}
    said = [value for value in title.value.values if value.span[-1] not in title.value.negated]
    own = [value for value in said if value.meaning not in elsewhere and value.meaning != "multicoloured"]

    for fact in attributes:
        if fact.denied_name:
            if fact.denied_name in title.keys:
                yield fact
            continue
        for value in own:
            if value.meaning[-1] in fact.parts and not rivals_of(value).isdisjoint(fact.keys):
                yield fact
                break
            rivals = [other for other in fact.value.values if excludes(value, other)]
            alike = [each for each in said if any(each.kind == other.kind for other in rivals)]
            agrees = any(sources.implied_by(one) & sources.implied_by(other) for one in alike for other in rivals)
            if rivals and not agrees and _is_about(fact, value, title):
                yield fact
                break


def _is_about(fact: Fact, value: Value, title: Fact) -> bool:
    """Tells whether an attribute is about the same thing as a value in the title: the whole product, or one part."""
    if value.kind == CHOICE and not fact.parts.isdisjoint(title.value.heads(value)[:1]):
        return True
    return value.kind in _SETTLES and bool(_SETTLES[value.kind].search(fold(fact.name or "")))
