"""Looks up a sentence's words in the product's row, and in encyclopedia entries."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from modeling.kobe.guard import prose
from modeling.kobe.guard.lexicon import Lexicon, any_of
from modeling.kobe.product import ProductText
from modeling.kobe.verifier.reading import CHOICE, Reading, Value
from modeling.kobe.verifier.sources import SEVERAL, Key, Sources
from modeling.kobe.verifier.vocabulary import vocabulary
from modeling.kobe.verifier.words import fold_in_place, stem_of

CONTRADICTION, DETAIL = "contradiction", "detail"

# Each of these words is harmless by itself, but together they say that there is a choice.
_ASSORTMENT = re.compile(
    r"\b(?:(?:variety|range|choice|selection|array) of|various|multiple|several|different|other|many) (?:\w+ )?"
    r"(colou?r|size|pattern|length)s\b"
)
# An entry's sentence with one of these tells what some such things are like, which this product need not be.
_HEDGE = re.compile(
    r"\b(?:often|usually|may|might|can|some|sometimes|many|most|or|such as|typically|commonly|including)\b"
    r"|通常|一般|常[见用有]|可[分以用]|有的|有些|多[为用种]|分为|包括|主要|[或等如]"
)


class Match(NamedTuple):
    """The kind of claim that a word would make, and the fact or entry that supports or contradicts it."""

    kind: str
    source: str | None

    @property
    def is_supported(self) -> bool:
        return self.source is not None and self.kind != CONTRADICTION


def match_words(reading: Reading, sources: Sources) -> dict[int, Match]:
    """Gives the match of each word that may claim something, by its place. Each step overrules those before it."""
    matches = {at: Match(DETAIL, None) for at in range(len(reading.words)) if at not in reading.free}

    for span, phrase in sorted(reading.phrases, key=lambda found: len(found[0])):
        match = _look_up(phrase, DETAIL, span[-1] in reading.negated, sources)
        is_grammar = all(reading.words[at].text in vocabulary().grammar for at in (span[0], span[-1]))
        is_denied_whole = match.kind == CONTRADICTION and len(span) > 1 and phrase in sources.denied
        if match.source and not is_grammar and (is_denied_whole or not reading.free.issuperset(span)):
            matches |= dict.fromkeys(span, match)

    for value in reading.values:
        if as_a_whole := _match_value(value, reading, sources, matches):
            matches |= dict.fromkeys(value.span, as_a_whole)

    for found in _ASSORTMENT.finditer(reading.folded):
        fact = sources.counts.get((SEVERAL, stem_of(found[1])))
        within = (at for at, word in enumerate(reading.words) if found.start() <= word.start < found.end())
        matches |= dict.fromkeys(within, Match("number", fact.label if fact else None))

    return {at: match for at, match in matches.items() if at not in reading.advised}


def _look_up(key: Key, kind: str, is_negated: bool, sources: Sources) -> Match:
    agreeing, opposing = (sources.denied, sources.stated) if is_negated else (sources.stated, sources.denied)
    if key in agreeing:
        return Match(kind, agreeing[key].label)
    return Match(CONTRADICTION, opposing[key].label) if key in opposing else Match(kind, None)


def _match_value(value: Value, reading: Reading, sources: Sources, so_far: dict[int, Match]) -> Match | None:
    """Matches a value as a whole, since "faux leather" is no evidence for "leather", and by what it is said of."""
    is_negated = value.span[-1] in reading.negated
    heads = reading.heads(value)
    if counted := next(filter(None, (sources.counts.get((value.meaning, head)) for head in heads)), None):
        return Match(value.kind, counted.label)
    if not is_negated and (fact := sources.against(value, heads) or (value.kind == CHOICE and sources.rival_of(value))):
        return Match(CONTRADICTION, fact.label)
    if value in reading.terms:
        return _look_up(value.meaning, value.kind, is_negated, sources)
    if value.kind == CHOICE or reading.free.issuperset(value.span):
        return None
    match = _look_up(value.meaning, value.kind, is_negated, sources)
    return match if match.source or not so_far[value.span[0]].source else None


def cite_entries(
    reading: Reading,
    matches: dict[int, Match],
    product: ProductText,
    entries: Sequence[tuple[str, str]],
    lexicon: Lexicon,
) -> dict[int, Match]:
    """Finds sources in the entries about things that the product names.

    A sentence that speaks of the entity may repeat its entry. Any other may repeat only an entry that is one
    definition, and takes no material, colour or number from it.
    """
    cited = {}
    subject = fold_in_place(product.subject)
    for entity, text in entries:
        name = fold_in_place(re.sub(r"\s*[(（\[].*", "", entity))
        if name and not re.search(any_of([name]), subject):  # An entry without a name came with this very product.
            continue
        speaks_of_it = bool(name) and _speaks_of(name, reading.folded)
        statements = prose.sentences(text)
        certain = " ".join(each for each in statements if not _HEDGE.search(fold_in_place(each)))
        if not certain or not (speaks_of_it or len(statements) == 1):
            continue

        said = match_words(reading, _entry_sources(certain, lexicon))
        for at, match in matches.items():
            is_said = at in said and said[at].is_supported
            if is_said and match.source is None and (speaks_of_it or match.kind == DETAIL):
                cited[at] = Match(match.kind, f"entry: {entity or text[:200]}")
    return cited


@lru_cache(2**7)
def _entry_sources(text: str, lexicon: Lexicon) -> Sources:
    return Sources(ProductText(text), lexicon)


def _speaks_of(name: str, folded: str) -> bool:
    """Tells whether a sentence names an entity in general, and not as "this jacket"."""
    return bool(re.search(any_of([name]), folded)) and not re.search(
        r"\b(?:this|these|it|its|our)\b|[这此本该]", folded
    )
