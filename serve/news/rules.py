"""The editors' rules: what may be shown, what is pinned, and what a page has room for."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from modeling.nrms.candidates import ScoredCandidates
from modeling.nrms.signals import NO_CATEGORY
from modeling.scripts import WORD
from serve.news.rerank import DIVERSE_PLACES

_MOST_REPEATS_HELD = 2000
SAME_HEADLINE = 0.7  # Two headlines that have this share of their words in common count as one story.


@dataclass(frozen=True)
class Rules:
    """What one answer must keep to. The defaults keep every candidate, in the order of its score."""

    count: int | None = None
    # This tells, for each row of the candidates' table, whether it may be shown at all.
    is_live: np.ndarray | None = None
    read: np.ndarray | None = None  # These rows are left out unless they are pinned.
    exclude: Sequence[str] = ()
    pin: Sequence[str] = ()
    is_wanted: np.ndarray | None = None  # Of the rows that are not pinned, only these may be shown.
    max_per_category: int | None = None
    diversity: float = 0

    def filter(self, candidates: ScoredCandidates) -> tuple[list[int], np.ndarray]:
        """Returns the pinned places, and a mask of the other places that may be shown."""
        articles = candidates.articles
        allowed = np.ones(len(candidates), bool)
        if self.is_live is not None:
            allowed &= candidates.by_place(self.is_live)
        allowed[candidates.places_of(articles.catalogue.rows(self.exclude))] = False

        asked_for = candidates.places_of(articles.catalogue.rows(dict.fromkeys(self.pin)))
        pins = asked_for[allowed[asked_for]]
        allowed[pins] = False

        if self.read is not None:
            allowed[candidates.places_of(self.read)] = False
        if self.is_wanted is not None:
            allowed &= candidates.by_place(self.is_wanted)
        return pins.tolist(), allowed

    def full_categories(self, categories: np.ndarray) -> list[int]:
        """Lists the categories that have no more room beside articles of these."""
        cap = self.max_per_category or np.inf
        return [each for each, count in Counter(categories.tolist()).items() if count >= cap and each != NO_CATEGORY]


@lru_cache(maxsize=2**14)
def words_of(title: str) -> frozenset[str]:
    title = unicodedata.normalize("NFKC", title).casefold()
    return frozenset(WORD.findall(title) or [title])


def overlap(words: frozenset[str], others: frozenset[str]) -> float:
    """Measures the share of two headlines' words that both have."""
    return len(words & others) / len(words | others)


class Page:
    """An answer that is filled place by place, since what fits depends on what is already there."""

    def __init__(self, candidates: ScoredCandidates, rules: Rules, pins: Sequence[int]) -> None:
        self.places: list[int] = []
        self._candidates = candidates
        self._rules = rules
        self._per_category = Counter[int]()
        self._headlines: list[frozenset[str]] = []
        self._repeats: list[int] = []
        for pin in pins:
            self._add(pin)

    def offer(self, place: int) -> None:
        """Adds an article if its category has room. One that repeats a headline is held back."""
        if not self._has_room_in(self._candidates.categories[place]):
            return
        if self._repeats_a_headline(place):
            self._repeats.append(place)
        else:
            self._add(place)

    def add_repeats(self) -> None:
        """Adds the articles that were held back, for when nothing else is left."""
        for place in self._repeats:
            if self._has_room_in(self._candidates.categories[place]):
                self._add(place)

    def _add(self, place: int) -> None:
        if self._compares_headlines:
            self._headlines.append(self._words(place))
        self.places.append(place)
        self._per_category[self._candidates.categories[place]] += 1

    def _has_room_in(self, category: int) -> bool:
        cap = self._rules.max_per_category
        return cap is None or category == NO_CATEGORY or self._per_category[category] < cap

    @property
    def _compares_headlines(self) -> bool:
        return self._rules.diversity > 0 and len(self.places) < DIVERSE_PLACES

    def _repeats_a_headline(self, place: int) -> bool:
        if not self._compares_headlines or len(self._repeats) >= _MOST_REPEATS_HELD:
            return False
        words = self._words(place)
        return any(overlap(words, other) >= SAME_HEADLINE for other in self._headlines)

    def _words(self, place: int) -> frozenset[str]:
        return words_of(self._candidates.article(place).title)
