"""Which articles are read together."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

_PAIRS_KEPT = 1000  # Each article remembers this many of its newest pairs.


class Together(NamedTuple):
    """What was read together with one history."""

    rows: np.ndarray  # The rows are sorted and distinct.
    strengths: np.ndarray  # The shape is rows × half-lives.

    def strengths_of(self, rows: np.ndarray) -> np.ndarray:
        strengths = np.zeros((len(rows), self.strengths.shape[1]))
        _, wanted, known = np.intersect1d(rows, self.rows, assume_unique=True, return_indices=True)
        strengths[wanted] = self.strengths[known]
        return strengths


class CoReads:
    """For each article, the others that its readers read just before or after it, and when."""

    def __init__(self) -> None:
        self._pairs: dict[int, np.ndarray] = {}  # Each line holds the other article's row, a time and a weight.

    def add(self, times: np.ndarray, pairs: np.ndarray) -> None:
        if not len(pairs):
            return
        # Each pair is filed under both of its articles.
        both = np.column_stack([pairs["row"], pairs["partner"]])
        order = np.argsort(both.ravel(), kind="stable")
        articles = both.ravel()[order]
        lines = np.column_stack([both[:, ::-1].ravel()[order], times[order // 2], pairs["weight"][order // 2]])

        edges = [0, *(np.flatnonzero(np.diff(articles)) + 1).tolist(), len(articles)]
        for article, (start, end) in zip(articles[edges[:-1]].tolist(), pairwise(edges), strict=True):
            known = self._pairs.get(article, lines[:0])
            self._pairs[article] = np.concatenate([known, lines[max(start, end - _PAIRS_KEPT) : end]])[-_PAIRS_KEPT:]

    def of(self, history: np.ndarray, half_lives: np.ndarray, now: float) -> Together:
        """Finds what was read together with a history.

        A newer read says more, and one that is paired with everything says less.
        """
        found = [(ago, self._pairs[read]) for ago, read in enumerate(history[::-1].tolist(), 1) if read in self._pairs]
        if not found:
            return Together(np.zeros(0, np.int64), np.zeros((0, len(half_lives))))

        others, times, weights = np.concatenate([lines for _, lines in found]).T
        shares = np.concatenate([np.full(len(lines), (ago * len(lines)) ** -0.5) for ago, lines in found])
        faded = weights * shares * np.exp2(np.minimum(times - now, 0) / half_lives[:, None])
        rows, places = np.unique(others.astype(np.int64), return_inverse=True)
        return Together(rows, np.column_stack([np.bincount(places, each) for each in faded]))
