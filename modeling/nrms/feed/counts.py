"""Counts that fade at several half-lives, kept up to date event by event."""

from collections.abc import Sequence

import numpy as np

from modeling.rows import distinct

_LEADERS = 2000
_MOST_HALF_LIVES_AHEAD = 500  # Two to this power still fits a float.


class FadingCounts:
    """A count for each article and half-life.

    Each is stored as its worth at one fixed time, so nothing has to be faded as time passes, and the articles' order
    changes only when an event arrives.
    """

    def __init__(self, half_lives: Sequence[float] | np.ndarray, articles: int) -> None:
        self._half_lives = np.asarray(half_lives, float)
        self._table = np.zeros((articles, len(half_lives)))
        self._totals = np.zeros(len(half_lives))
        self._origin: float | None = None
        self._leaders: dict[int, np.ndarray] = {}  # These are the highest rows of each column, highest first.
        self._touched: dict[int, list[np.ndarray]] = {}  # These rows have grown since a column's leaders were found.

    def grow(self, articles: int) -> None:
        if articles > len(self._table):
            self._table = np.pad(self._table, [(0, articles * 5 // 4 - len(self._table)), (0, 0)])

    def add(self, times: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> None:
        if not len(rows):
            return
        latest = float(times.max())
        if self._origin is None:
            self._origin = latest
        elif latest - self._origin > _MOST_HALF_LIVES_AHEAD * self._half_lives.min():
            self._table *= self._fading(latest)
            self._totals *= self._fading(latest)
            self._origin = latest

        worth = weights[:, None] * np.exp2((times[:, None] - self._origin) / self._half_lives)
        np.add.at(self._table, rows, worth)
        self._totals += worth.sum(0)
        for touched in self._touched.values():
            touched.append(rows)
            if len(touched) > _LEADERS:
                touched[:] = [np.unique(np.concatenate(touched))]

    def _fading(self, now: float) -> np.ndarray:
        elapsed = 0.0 if self._origin is None else max(now - self._origin, 0.0)
        return np.exp2(-elapsed / self._half_lives)

    def at(self, rows: np.ndarray, now: float) -> np.ndarray:
        """Returns these articles' counts, as articles × half-lives."""
        return self._table[rows] * self._fading(now)

    def totals(self, now: float) -> np.ndarray:
        return self._totals * self._fading(now)

    def highest(self, column: int, count: int, allowed: np.ndarray) -> np.ndarray:
        """Finds the allowed articles with the highest counts above 0 at one half-life, highest first."""
        leaders = self._leaders_of(column)
        found = leaders[allowed[leaders]][:count]
        if len(found) < count and len(leaders) == _LEADERS:  # A narrow filter has to look beyond the leaders.
            return self._sorted(column, np.flatnonzero(allowed), count)
        return found

    def _leaders_of(self, column: int) -> np.ndarray:
        if column not in self._leaders:
            self._leaders[column] = self._sorted(column, np.arange(len(self._table)), _LEADERS)
        elif touched := self._touched[column]:
            rows = distinct(np.concatenate([self._leaders[column], *touched]))
            self._leaders[column] = self._sorted(column, rows, _LEADERS)
        self._touched[column] = []
        return self._leaders[column]

    def _sorted(self, column: int, rows: np.ndarray, count: int) -> np.ndarray:
        counts = self._table[rows, column]
        lowest = np.partition(counts, -count)[-count] if len(rows) > count else 0
        kept = (counts >= lowest) & (counts > 0)
        return rows[kept][np.argsort(-counts[kept], kind="stable")[:count]]
