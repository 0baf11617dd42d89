"""The editors' controls: filter, exclude, pin, cap and diversify."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from modeling.nrms.catalogue import UNKNOWN, Article
from modeling.nrms.signals import NO_CATEGORY
from modeling.nrms.texts import unit
from modeling.scripts import WORD
from serve.schemas import RecommendRequest

_DIVERSE_PLACES = 100  # later ones go by score alone
_DIVERSE_POOL = 300  # the best articles, among which those places are filled
_MOST_SET_ASIDE = 2000
_SAME_HEADLINE = 0.7  # the share of their words that two headlines have in common


@dataclass(frozen=True)
class Choices:
    """The articles that one answer is chosen from, by their places in these arrays."""

    scores: np.ndarray
    is_open: np.ndarray  # whether it may be shown at all
    is_wanted: np.ndarray  # whether it was asked for. A pinned one need not have been.
    tiebreaks: np.ndarray
    categories: np.ndarray
    codes: Mapping[str, int]  # of the categories
    places: Callable[[Sequence[str]], np.ndarray]  # of these ids, or UNKNOWN
    article: Callable[[int], Article]
    vectors: Callable[[np.ndarray], np.ndarray]


def arrange(choices: Choices, request: RecommendRequest, count: int) -> list[int]:
    """Pins first, and then the best of what the controls allow."""
    excluded = choices.places(request.exclude)
    allowed = choices.is_open.copy()
    allowed[excluded[excluded != UNKNOWN]] = False
    pins = [at for at in dict.fromkeys(choices.places(request.pin).tolist()) if at != UNKNOWN and allowed[at]]
    allowed[pins] = False
    allowed &= choices.is_wanted
    if request.categories is not None:
        wanted = np.zeros(len(choices.codes), bool)
        wanted[[choices.codes[name] for name in request.categories if name in choices.codes]] = True
        allowed &= wanted[choices.categories]
    scores = np.where(allowed, choices.scores, -np.inf)
    if not (request.max_per_category or request.diversity):
        return [*pins, *best(scores, choices.tiebreaks, max(count - len(pins), 0)).tolist()][:count]
    return _Page(choices, request, pins).fill(scores, count)


def best(scores: np.ndarray, tiebreaks: np.ndarray, count: int) -> np.ndarray:
    """The places of the highest scores above -inf, best first, without sorting the others."""
    if not (count := min(count, len(scores))):
        return np.zeros(0, np.int64)
    least = np.partition(scores, -count)[-count]
    places = np.flatnonzero(scores >= least if least > -np.inf else scores > least)
    if len(places) > count:  # most of a catalogue can tie
        keys = np.where(scores[places] > least, -1, tiebreaks[places])
        places = np.sort(places[np.argpartition(keys, count - 1)[:count]])
    return places[np.lexsort((tiebreaks[places], -scores[places]))]


class _Page:
    """Filled place by place, since what fits depends on what is already there."""

    def __init__(self, choices: Choices, request: RecommendRequest, pins: list[int]) -> None:
        self._choices, self._cap, self._diversity = choices, request.max_per_category, request.diversity
        self._picked: list[int] = []
        self._headlines: list[set[str]] = []
        self._per_category = Counter[int]()
        self._repeats: list[int] = []
        for pin in pins:
            self._pick(pin)

    def fill(self, scores: np.ndarray, count: int) -> list[int]:
        size = max(count, _DIVERSE_POOL)
        while len(self._picked) < count and len(pool := best(scores, self._choices.tiebreaks, size)):
            for place in self._in_order(pool):
                if self._has_room_for(place):
                    (self._repeats.append if self._repeats_a_headline(place) else self._pick)(place)
                if len(self._picked) == count:
                    return self._picked
            scores[pool] = -np.inf
            full = [code for code in self._per_category if not self._has_room_in(code)]
            scores[np.isin(self._choices.categories, full)] = -np.inf
        for place in self._repeats:  # only if nothing else is left
            if self._has_room_for(place):
                self._pick(place)
        return self._picked[:count]

    def _pick(self, place: int) -> None:
        if self._diversifies:
            self._headlines.append(self._words(place))
        self._picked.append(place)
        self._per_category[self._choices.categories[place]] += 1

    def _has_room_for(self, place: int) -> bool:
        return self._has_room_in(self._choices.categories[place])

    def _has_room_in(self, category: int) -> bool:
        return not self._cap or category == NO_CATEGORY or self._per_category[category] < self._cap

    @property
    def _diversifies(self) -> bool:
        return self._diversity > 0 and len(self._picked) < _DIVERSE_PLACES

    def _in_order(self, pool: np.ndarray) -> Iterator[int]:
        """Maximal marginal relevance: the score, less the likeness to the nearest article on the page."""
        if self._diversifies:
            near, pool = pool[:_DIVERSE_POOL], pool[_DIVERSE_POOL:]
            vectors, scores = unit(self._choices.vectors(near)), self._choices.scores[near]
            merit = (1 - self._diversity) * (scores - scores[-1]) / max(scores[0] - scores[-1], 1e-12)
            likeness, compared = np.zeros(len(near)), 0
            for _ in near:
                if added := self._picked[compared:_DIVERSE_PLACES]:
                    cosines = vectors @ unit(self._choices.vectors(np.array(added))).T
                    likeness, compared = np.maximum(likeness, cosines.max(1)), compared + len(added)
                at = np.argmax(merit - self._diversity * likeness)
                merit[at] = -np.inf
                yield int(near[at])
        yield from pool.tolist()

    def _repeats_a_headline(self, place: int) -> bool:
        if not self._diversifies or len(self._repeats) >= _MOST_SET_ASIDE:
            return False
        words = self._words(place)
        return any(len(words & other) >= _SAME_HEADLINE * len(words | other) for other in self._headlines)

    def _words(self, place: int) -> set[str]:
        title = unicodedata.normalize("NFKC", self._choices.article(place).title).casefold()
        return set(WORD.findall(title)) or {title}
