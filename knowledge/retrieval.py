"""Chooses the few entries that explain a title. The same title and knowledge always give the same ones."""

import gc
import re
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import chain, groupby
from operator import itemgetter

import numpy as np

from knowledge.entries import Entry, fold
from knowledge.fits import Clues, best_fits
from knowledge.senses import Senses
from knowledge.store import Store
from knowledge.words import WordCounts, is_han, word_spans

MAX_FACTS = 5

_MAX_WORDS = 4
_CACHED_MENTIONS = 200_000
_LETTERS = re.compile(r"[^\W\d]{3,}")
# These are function words, and words about the sale rather than the product.
_IDLE_WORDS = frozenset(
    re.findall(
        r"\w+",
        "an and as at by for from in is it of on or per the to with new sale free "
        "新款 新品 包邮 直邮 现货 特价 清仓 批发 代购 正品 官方 官网 专柜 旗舰店 直营 进口 专用 通用 适用",
    )
)

_LOOSE_PAIR = -1.0  # This is added to the fit of two characters that the segmenter did not take for a word.

_Match = tuple[int, float, int, int, Entry]  # It has a title's number, minus the score, a start, a length and an entry.


@contextmanager
def _without_cycle_collection() -> Iterator[None]:
    """Pauses the garbage collector.

    A batch makes millions of tuples and no cycles, and each collection would walk the whole cache.
    """
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


class Retriever:
    """Finds the entries that explain titles, and caches what it reads from the store."""

    def __init__(self, store: Store, word_counts: WordCounts | None = None, limit: int = MAX_FACTS) -> None:
        self.store = store
        self._limit = limit
        self._word_counts = word_counts or WordCounts()
        self._rarity = self._word_counts.rarity
        self._cache: OrderedDict[str, Senses] = OrderedDict()  # The least recently used mention comes first.

    def __reduce__(self) -> tuple[type, tuple[Store, WordCounts, int]]:
        return Retriever, (self.store, self._word_counts, self._limit)  # A worker fills its own cache.

    @_without_cycle_collection()
    def retrieve(self, titles: Sequence[str]) -> list[list[Entry]]:
        """Returns each title's entries, best first. The store is asked once, for what is not cached."""
        folded = [fold(title) for title in titles]
        distinct = list(dict.fromkeys(folded))
        words = list(map(word_spans, distinct))
        mentions = list(map(_mentions, distinct, words))
        known = self._look_up(set().union(*mentions))

        numbers = {mention: number for number, mention in enumerate(known)}
        uses = [
            (title, numbers[mention], its[mention], (its[mention], its[mention] + 2) in words[title])
            for title, its in enumerate(mentions)
            for mention in its.keys() & numbers.keys()
        ]
        clues = Clues(list(map(_clues_in, distinct, words)), self._rarity)
        matches = self._matches(known, np.array(uses, np.int64).reshape(-1, 4), clues)
        facts = {distinct[title]: self._choose(its) for title, its in groupby(matches, itemgetter(0))}
        return [facts.get(title, []) for title in folded]

    def _look_up(self, mentions: set[str]) -> dict[str, Senses]:
        """Returns the senses of those mentions that have any."""
        while len(self._cache) > _CACHED_MENTIONS:
            self._cache.popitem(last=False)
        cached = list(filter(self._cache.__contains__, mentions))
        for mention in cached:
            self._cache.move_to_end(mention)
        mentions.difference_update(cached)
        mentions -= _IDLE_WORDS
        found = self.store.lookup(mentions) if mentions else {}
        found = {mention: entries for mention, entries in found.items() if not mention.isdigit()}
        self._cache.update((mention, Senses(mention, entries)) for mention, entries in found.items())
        return {mention: self._cache[mention] for mention in chain(cached, found)}

    def _matches(self, known: dict[str, Senses], uses: np.ndarray, clues: Clues) -> Iterator[_Match]:
        """Yields the uses whose best sense fits, by title. Longer mentions come first, and then higher scores."""
        titles, mentions, starts, is_a_word = uses.T
        senses = list(known.values())
        fits, chosen = best_fits(senses, mentions, titles, clues)

        def each_use(measure: Callable[[str], float]) -> np.ndarray:
            return np.fromiter(map(measure, known), float)[mentions]

        lengths, is_chinese = each_use(len).astype(np.int64), each_use(lambda mention: bool(is_han(mention))) > 0
        fits[(lengths == 2) & is_chinese & (is_a_word == 0)] += _LOOSE_PAIR
        sizes = np.where(is_chinese, lengths, each_use(lambda mention: mention.count(" ") + 2))
        scores = fits.clip(max=2) + each_use(self._rarity) + sizes.clip(max=5) / 2

        order = np.lexsort((starts, -scores, -lengths, titles))
        fitting = order[fits[order] > 0]
        columns = (each[fitting].tolist() for each in (titles, -scores, starts, lengths, mentions, chosen))
        for title, cost, start, length, mention, sense in zip(*columns, strict=True):
            yield title, cost, start, length, senses[mention].entries[sense]

    def _choose(self, matches: Iterable[_Match]) -> list[Entry]:
        """Returns the best entries whose mentions do not overlap.

        真皮沙发 explains more than 真皮 or 沙发, so the longer mention takes the characters.
        """
        kept = []
        taken = 0  # This has a bit for each character.
        for _, cost, start, length, entry in matches:
            if not taken & (characters := (1 << length) - 1 << start):
                taken |= characters
                kept.append((cost, start, entry))
        return list(dict.fromkeys(entry for _, _, entry in sorted(kept)))[: self._limit]


def _mentions(title: str, words: list[tuple[int, int]]) -> dict[str, int]:
    """Maps each run of a few whole words to where it first starts."""
    return {
        title[start:end]: start
        for first, (start, _) in reversed(list(enumerate(words)))
        for _, end in words[first : first + _MAX_WORDS]
        if end - start > 1
    }


def _clues_in(title: str, words: list[tuple[int, int]]) -> list[str]:
    return [clue for start, end in words for clue in _clues(title[start:end])]


@lru_cache(maxsize=2**16)
def _clues(word: str) -> tuple[str, ...]:
    """Returns what to look for in an abstract for a title's word: 手机 for 手机壳, and iphone for iphone15."""
    if word in _IDLE_WORDS:
        return ()
    if is_han(word):
        return tuple(word[at : at + 2] for at in range(len(word) - 1))
    return tuple(_LETTERS.findall(word))
