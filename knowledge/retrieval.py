"""Chooses the few entries that explain a title. The same title and knowledge always give the same ones."""

import gc
import re
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import NamedTuple

from knowledge.entries import Entry, fold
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


class _Match(NamedTuple):
    score: float
    start: int
    end: int
    entry: Entry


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
        words = {title: word_spans(title) for title in set(folded)}
        mentions = {title: _mentions(title, spans) for title, spans in words.items()}
        self._load(set().union(*mentions.values()))
        facts = {title: self._choose(title, words[title], mentions[title]) for title in words}
        return [facts[title] for title in folded]

    def _load(self, mentions: set[str]) -> None:
        while len(self._cache) > _CACHED_MENTIONS:
            self._cache.popitem(last=False)
        cached = {mention for mention in mentions if mention in self._cache}
        for mention in cached:
            self._cache.move_to_end(mention)
        if wanted := mentions - cached:
            self._cache.update((mention, Senses(entries)) for mention, entries in self.store.lookup(wanted).items())

    def _choose(self, title: str, words: list[tuple[int, int]], mentions: dict[str, int]) -> list[Entry]:
        """Scores each mention's best sense, and returns the best entries whose mentions do not overlap."""
        clues = {clue: self._rarity(clue) for start, end in words for clue in _clues(title[start:end])}
        matches = []
        for mention, start in mentions.items():
            if senses := self._cache.get(mention):
                end = start + len(mention)
                fit, entry = senses.best(mention, clues)
                if len(mention) == 2 and (start, end) not in words and is_han(mention):
                    fit += _LOOSE_PAIR
                if fit > 0:
                    length = len(mention) if is_han(mention) else mention.count(" ") + 2
                    score = min(fit, 2) + self._rarity(mention) + min(length, 5) / 2
                    matches.append(_Match(score, start, end, entry))

        # 真皮沙发 explains more than 真皮 or 沙发, so the longer mention takes the characters.
        kept: list[_Match] = []
        for match in sorted(matches, key=lambda match: (match.start - match.end, -match.score, match.start)):
            if all(match.end <= other.start or other.end <= match.start for other in kept):
                kept.append(match)
        kept.sort(key=lambda match: (-match.score, match.start))
        return list(dict.fromkeys(match.entry for match in kept))[: self._limit]


def _mentions(title: str, words: list[tuple[int, int]]) -> dict[str, int]:
    """Maps each run of whole words that could be a name to where it first starts."""
    runs = {
        title[start:end]: start
        for first, (start, _) in reversed(list(enumerate(words)))
        for _, end in words[first : first + _MAX_WORDS]
        if end - start > 1
    }
    return {run: start for run, start in runs.items() if not run.isdigit() and run not in _IDLE_WORDS}


@lru_cache(maxsize=2**16)
def _clues(word: str) -> tuple[str, ...]:
    """Returns what to look for in an abstract for a title's word: 手机 for 手机壳, and iphone for iphone15."""
    if word in _IDLE_WORDS:
        return ()
    if is_han(word):
        return tuple(word[at : at + 2] for at in range(len(word) - 1))
    return tuple(_LETTERS.findall(word))
