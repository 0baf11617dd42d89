"""Finds stutter and loops in a text, and splits and trims it by sentences and clauses."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import filterfalse, pairwise

from modeling.kobe.product import ProductText, readable_name
from modeling.scripts import HAN, UNSPACED, WORD, is_chinese

REPEATED_CHARACTERS = 7
REPEATED_WORDS = 5
MOST_USES_OF_A_PAIR = 3

_MOST_USES_OF_A_LABEL = 2
_RECENT_CHARACTERS = 12
_MOST_REUSED_SHARE = 0.15  # About one in twenty of shops' own descriptions has more.
_HARMLESS_REUSES = 4
_HAN = f"[{UNSPACED}]"
_STUTTER = (
    rf"(?:({_HAN})\1\1|([的了地得是在和与让更。、,])\2|({_HAN}{{2,6}})[,、的而又和]?\3"
    r"|\b([a-z]{2,}(?: [a-z]+){0,2})(?:,| and| &)? \4\b)"
)
_STUTTER_AT_END = re.compile(f"{_STUTTER}$")
_SENTENCE_END = re.compile(r"[。！？]+[”’）」]*|[!?.]+[\"”’)]*(?=\s|$)|[!?]+")
_CLAUSE_END = re.compile(r"[，；、]|[,;](?!\d)")
_LIST_VERB = re.compile(r"[,;] (?:and )?(?:has|have|features|with|comes with) ")
_BEFORE_AN_ITEM = re.compile(r"\b(?:and|has|have)\b")
_CAPITAL_IN_A_SENTENCE = re.compile(r"\b([a-z\d-]+ )([A-Z][a-z]+)\b(?!:)")
_WORD_END = re.compile(rf"(?<=\w)(?=\s)|(?<={_HAN})")
_GLUED = re.compile(r"(?:[a-z]{2}|No|[a-z]\))(?=[A-Z][a-z])|[a-z]{4}(?=\d [a-z]{2})")
# A label opens a clause and ends at a colon, other than that of a time, a ratio or an address.
_LABEL = re.compile(r"\W*(\w[^:：]{0,39})(?!(?<=\d)[:：]\d)[:：](?!//)")
# This matches a label and its one-word value, where that label follows again with no punctuation before it.
_RUN_ON = re.compile(r"\b([^\W\d][\w ]{0,39}[:：])\s*\w+?(?= ?\1)")


def stutter_at_end(folded: str) -> str | None:
    """Returns the immediate repetition that a text ends on, such as "soft and soft", if there is one."""
    found = _STUTTER_AT_END.search(folded, max(len(folded) - 48, 0))
    return found and found[0]


def stutters(folded: str) -> list[str]:
    """Returns every immediate repetition in a text."""
    return [found[0] for found in re.finditer(_STUTTER, folded)]


def ends_with_repeated_bigram(text: str) -> bool:
    """Tells whether a text ends on a pair of Chinese characters that it has used too often."""
    return bool(re.fullmatch("[\u4e00-\u9fff]{2}", text[-2:])) and text.count(text[-2:]) > MOST_USES_OF_A_PAIR


def repeats(text: str) -> bool:
    """Tells whether a run of 7 characters comes twice in a Chinese text, or a run of 5 words in any other."""
    if is_chinese([text]):
        units, size = list(text), REPEATED_CHARACTERS
    else:
        units, size = WORD.findall(text.lower()), REPEATED_WORDS
    runs = [tuple(units[at : at + size]) for at in range(len(units) - size + 1)]
    return len(set(runs)) < len(runs)


def rambles(text: str) -> bool:
    """Tells whether a Chinese text keeps going back to characters that it has just used, without an exact loop."""
    characters = HAN.findall(text)
    reused = sum(each in characters[max(at - _RECENT_CHARACTERS, 0) : at] for at, each in enumerate(characters))
    return reused > max(_MOST_REUSED_SHARE * len(characters), _HARMLESS_REUSES)


def sentences(text: str) -> list[str]:
    """Splits a text into sentences that add up to the whole text."""
    ends = [0, *(found.end() for found in _SENTENCE_END.finditer(text)), len(text)]
    return [text[start:end] for start, end in pairwise(ends) if start < end]


def split_joined_sentences(text: str, source: str) -> str:
    """Puts a full stop between sentences that run together, as in "a zipOne pocket".

    A model learns this from catalogues that lost their HTML. A name in the source, such as "PlayStation", stays.
    """

    def apart(found: re.Match) -> str:
        return found[0] if text[found.start() : found.end() + 2] in source else f"{found[0]}. "

    return _GLUED.sub(apart, text)


def clauses(sentence: str) -> list[str]:
    """Splits a sentence into clauses that add up to the whole sentence. Each later one begins with its comma."""
    return re.split(f"(?={_CLAUSE_END.pattern})", sentence)


def drop_clauses(text: str, is_unfit: Callable[[str], object], keeps_verb: bool = False) -> str:
    """Removes a text's unfit clauses. A sentence goes with its first clause, but the text's opening always stays.

    With `keeps_verb`, a list such as ", has a collar, long sleeves" keeps its verb when it loses its first item.
    """
    kept: list[str] = []
    for sentence in sentences(text):
        ending = next((found[0] for found in _SENTENCE_END.finditer(sentence) if found.end() == len(sentence)), "")
        first, *others = clauses(sentence.removesuffix(ending))
        if not kept or not is_unfit(first):
            kept += [first, *(_with_verb(others, is_unfit) if keeps_verb else filterfalse(is_unfit, others)), ending]
    return "".join(kept)


def _with_verb(items: list[str], is_unfit: Callable[[str], object]) -> Iterator[str]:
    verb = None
    for item in items:
        own = _LIST_VERB.match(item)
        if is_unfit(item):
            verb = own[0] if own else verb
        else:
            yield verb + re.sub(r"^\W+(?:and )?", "", item) if verb and not own else item
            verb = None


def dedupe_sentences(text: str) -> str:
    """Removes the sentences that came before in the text, which may be too short to count as loops."""
    firsts: dict[tuple[str, ...], str] = {}
    for sentence in sentences(text):
        firsts.setdefault(_words(sentence), sentence)
    return "".join(firsts.values())


def dedupe_items(text: str) -> str:
    """Removes the items that came before in a sentence's list, as in "has two pockets, and two pockets"."""
    return "".join(map(_without_repeated_items, sentences(text)))


def _without_repeated_items(sentence: str) -> str:
    listed: set[tuple[str, ...]] = set()

    def is_repeated(clause: str) -> bool:
        items = {words for item in _BEFORE_AN_ITEM.split(clause) if len(words := _words(item)) > 1}
        was_listed = not listed.isdisjoint(items)
        listed.update(items)
        return was_listed

    return drop_clauses(sentence, is_repeated)


def lower_names(text: str, product: ProductText) -> str:
    """Turns the attributes' names that a model copied into a sentence into plain words: "1 Pockets" is "1 pocket"."""
    names = {word for name in product.attributes or () for word in readable_name(name).title().split()}
    names -= set(WORD.findall(" ".join([product.title or "", *product.values])))

    def plain(found: re.Match) -> str:
        if found[2] not in names:
            return found[0]
        return found[1] + (re.sub("(?<!s)s$", "", found[2]) if found[1] in ("1 ", "one ") else found[2]).lower()

    return _CAPITAL_IN_A_SENTENCE.sub(plain, text)


def ends_with_looping_label(text: str) -> bool:
    """Tells whether a text ends on a label, such as "Two Packs:", that it has already stated twice."""
    labels = _labels(_part_run_ons(text.rstrip()))
    is_open = text.rstrip().endswith((":", "："))
    return is_open and bool(labels[-1]) and labels.count(labels[-1]) > _MOST_USES_OF_A_LABEL


def dedupe_labels(text: str) -> str:
    """Keeps only the first statement of each label, whatever values the later ones give.

    A loop that was refused its colon leaves a stub, so any later clause that opens with a looping label goes too.
    """
    parted = _part_run_ons(text)
    labels = _labels(parted)
    repeated = [label for label, uses in Counter(labels).items() if label and uses > 1]
    if not repeated:
        return text
    stated = {labels[0]}

    def is_restated(clause: str) -> bool:
        if label := _label(clause):
            was_stated = label in stated
            stated.add(label)
            return was_stated
        return any(each in stated and _words(clause)[: len(each)] == each for each in repeated)

    return drop_clauses(parted, is_restated)


def _part_run_ons(text: str) -> str:
    return _RUN_ON.sub(r"\g<0>。" if is_chinese([text]) else r"\g<0>. ", text)


def _labels(text: str) -> list[tuple[str, ...]]:
    return [_label(clause) for sentence in sentences(text) for clause in clauses(sentence)]


def _label(clause: str) -> tuple[str, ...]:
    """Returns the words of the label that opens a clause, which are none if it has no label."""
    found = _LABEL.match(clause)
    return _words(found[1]) if found else ()


def _words(text: str) -> tuple[str, ...]:
    return tuple(WORD.findall(text.lower()))


def trim_to_sentences(text: str, limit: int | None, was_cut: bool) -> str:
    """Keeps as many whole sentences as fit. If not even one does, its first clauses or words become a sentence."""
    text = text.strip()
    if not was_cut:
        ended = _ended(text, always=len(sentences(text)) > 1)
        if not limit or len(ended) <= limit:
            return ended

    limit = min(limit or len(text) + 1, len(text) + 1)
    if ends := [found.end() for found in _SENTENCE_END.finditer(text) if found.end() <= limit]:
        return text[: ends[-1]]
    for pattern in (_CLAUSE_END, _WORD_END):
        if ends := [found.start() for found in pattern.finditer(text) if 0 < found.start() < limit]:
            return _ended(text[: ends[-1]], always=True)
    return text[:limit]


def _ended(text: str, always: bool) -> str:
    """Ends a text with a full stop. Unless `always` is set, an English phrase may go without, as in many catalogues."""
    bare = text.rstrip("，；、：,;: ")
    if not bare or any(m.end() == len(bare) for m in _SENTENCE_END.finditer(bare)):
        return bare
    if is_chinese([text]):
        return bare + "。"
    if always or bare != text:
        return bare + "."
    return bare
