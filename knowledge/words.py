"""Splits titles into words, and measures how rare each word is among a shop's titles."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import rjieba

from knowledge.entries import fold

_HAN = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
_RUN = re.compile(rf"([{_HAN}]+)|[^\W_{_HAN}]+")
_COUNTED_WORDS = 50_000

is_han = re.compile(f"[{_HAN}]+").fullmatch


def word_spans(folded: str) -> list[tuple[int, int]]:
    """Returns where each word starts and ends. Chinese has no spaces, so a segmenter finds its boundaries."""
    spans = []
    for run in _RUN.finditer(folded):
        start = run.start()
        for word in rjieba.cut(run[0]) if run[1] else [run[0]]:
            end = start + len(word)
            spans.append((start, end))
            start = end
    return spans


@dataclass(frozen=True)
class WordCounts:
    """The number of titles that each word appears in, out of `titles`. With none counted, all are equally rare."""

    titles: int = 0
    counts: dict[str, int] = field(default_factory=dict)

    @classmethod
    def of(cls, titles: Iterable[str]) -> "WordCounts":
        distinct = set(map(fold, titles))
        counts = Counter(word for title in distinct for word in {title[a:b] for a, b in word_spans(title)})
        common = sorted((word for word in counts if counts[word] > 1), key=lambda word: (-counts[word], word))
        return cls(len(distinct), {word: counts[word] for word in common[:_COUNTED_WORDS]})

    @cached_property
    def _rarities(self) -> dict[str, float]:
        return {word: 1 - math.log(count) / math.log(self.titles + 1) for word, count in self.counts.items()}

    def rarity(self, word: str) -> float:
        """Returns a word's inverse document frequency, from near 0 if in every title to 1 if in a single one."""
        return self._rarities.get(word, 1.0)
