"""Finds a text's claims, each with its span and its source."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import rjieba

from modeling.kobe.guard import prose
from modeling.kobe.verifier.checkable import log_odds
from modeling.kobe.verifier.matching import DETAIL, Match, cite_entries, match_words
from modeling.kobe.verifier.reading import Reading, read
from modeling.kobe.verifier.sources import Sources
from modeling.kobe.verifier.vocabulary import vocabulary
from modeling.scripts import HAN

# A listed material, colour, brand or number, and a contradiction, count at log odds that are this much lower.
_LISTED_MARGIN = 2.0
# A Chinese sentence has more doubtful words, since each character is one, so each needs odds that are this much higher.
_CHINESE_MARGIN = 1.0
# Chinese claims get lower odds than English ones, so a Chinese sentence has at most this threshold, before margins.
_MAX_CHINESE_THRESHOLD = -2.0


class Claim(NamedTuple):
    """Something checkable that a text says, with the fact or entry that supports or contradicts it."""

    kind: str
    text: str
    start: int
    end: int
    source: str | None

    @property
    def is_supported(self) -> bool:
        return Match(self.kind, self.source).is_supported


class Strictness(NamedTuple):
    """How readily a word without a source counts as a claim."""

    threshold: float  # It counts from these log odds on.
    doubts_borderline: bool  # If set, so does an opinion that may be read as a property, such as "soft".


def find_claims(text: str, sources: Sources, entries: Sequence[tuple[str, str]], strictness: Strictness) -> list[Claim]:
    """Returns a text's claims in order. `entries` are encyclopedia entries, each an entity with its text."""
    claims = []
    start = 0
    for sentence in prose.sentences(text):
        reading = read(sentence, sources.lexicon)
        matches = match_words(reading, sources)
        borderline = _borderline(reading, matches, sources) if strictness.doubts_borderline else []
        matches |= dict.fromkeys(borderline, Match(DETAIL, None))
        if entries and not all(match.source for match in matches.values()):
            matches |= cite_entries(reading, matches, sources.product, entries, sources.lexicon)
        odds = log_odds(reading, matches) | dict.fromkeys([*borderline, *reading.promises], math.inf)
        threshold = min(strictness.threshold, _MAX_CHINESE_THRESHOLD) if HAN.search(sentence) else strictness.threshold
        for match, first, last in _spans(reading, matches, odds, threshold):
            claims.append(Claim(match.kind, sentence[first:last], start + first, start + last, match.source))
        start += len(sentence)
    return claims


def _borderline(reading: Reading, matches: dict[int, Match], sources: Sources) -> list[int]:
    """Returns the places of the borderline words that are said of the product, and that its row lacks."""
    return [
        at
        for at, word in enumerate(reading.words)
        if word.text in vocabulary().borderline
        and (word.stem,) not in sources.stated
        and at not in matches.keys() | reading.advised
    ]


def _spans(
    reading: Reading, matches: dict[int, Match], odds: dict[int, float], threshold: float
) -> Iterator[tuple[Match, int, int]]:
    """Joins neighbours that have the same match, and yields each run that is a claim, with its start and end."""
    widened_to = 0
    for (match, _), run in groupby(range(len(reading.words)), lambda at: (matches.get(at), reading.words[at].clause)):
        places = list(run)
        if not match:
            continue
        is_chinese = reading.words[places[0]].is_han
        margin = (0 if match.kind == DETAIL else _LISTED_MARGIN) - (_CHINESE_MARGIN if is_chinese else 0)
        if match.is_supported or max(map(odds.__getitem__, places)) + margin >= threshold:
            start, end = reading.bounds(range(places[0], places[-1] + 1))
            if match == (DETAIL, None) and is_chinese:
                start, end = _whole_words(reading.text, start, end)
                start, widened_to = max(start, widened_to), end
            if start < end:
                yield match, start, end


def _whole_words(text: str, start: int, end: int) -> tuple[int, int]:
    """Widens a span of Chinese characters to the words that it cuts, so that an editor reads 加绒 and not 绒."""
    cut = [(first, last) for _, first, last in rjieba.tokenize(text) if first < end and last > start]
    return cut[0][0], cut[-1][1]
