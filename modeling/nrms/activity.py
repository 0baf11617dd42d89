"""Counts how often each article was shown and clicked, in periods of ten minutes.

Counts add up in any order, so a log can be counted in chunks, and a server can count as it goes.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from modeling.rows import Ragged

PERIOD_S = 600
_HALF_LIFE_S = 6 * 3600

# An impression has an attention of 1, divided among what it shows. JUDGED counts it only if its clicks are known.
COUNTS = SHOWN, ATTENTION, JUDGED, CLICKS = range(4)

_PERIODS = 2**32  # A key is an article's row times this, plus the period.


def period_of(times: np.ndarray | float) -> np.ndarray:
    return np.floor_divide(times, PERIOD_S).astype(np.int64)


def fade(ages_s: np.ndarray) -> np.ndarray:
    """Gives the share of its weight that a click of each age keeps."""
    return np.exp2(-np.maximum(ages_s, 0) / _HALF_LIFE_S)


def faded_sums(rows: np.ndarray, times: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Adds to each count the earlier ones of its article, faded. They are sorted by row and time, in half-lives."""
    sums = counts.copy()
    step = 1
    while (same_article := rows[step:] == rows[:-step]).any():  # Each pass reaches twice as far back.
        sums[step:] += same_article * sums[:-step] * np.exp2(np.minimum(times[:-step] - times[step:], 0))
        step *= 2
    return sums


@dataclass(frozen=True)
class Activity:
    """The showings and clicks of articles, with one row of counts for each article and period that has any."""

    keys: np.ndarray  # The keys are sorted and distinct.
    counts: np.ndarray  # The shape is keys × COUNTS.

    @classmethod
    def none(cls) -> "Activity":
        return cls(np.zeros(0, np.int64), np.zeros((0, len(COUNTS))))

    @classmethod
    def of(cls, rows: np.ndarray, periods: np.ndarray, counts: np.ndarray) -> "Activity":
        return cls._summed(rows.astype(np.int64) * _PERIODS + periods, counts)

    @classmethod
    def of_impressions(cls, shown: Ragged, times: np.ndarray, labels: np.ndarray | None = None) -> "Activity":
        counts = np.zeros((len(shown.values), len(COUNTS)))
        counts[:, SHOWN] = 1
        counts[:, ATTENTION] = 1 / shown.lengths[shown.owners]
        if labels is not None:
            counts[:, JUDGED] = counts[:, ATTENTION]
            counts[:, CLICKS] = labels
        return cls.of(shown.values, period_of(times)[shown.owners], counts)

    @classmethod
    def _summed(cls, keys: np.ndarray, counts: np.ndarray) -> "Activity":
        keys, places = np.unique(keys, return_inverse=True)
        return cls(keys, np.column_stack([np.bincount(places, column, len(keys)) for column in counts.T]).astype(float))

    @classmethod
    def total(cls, parts: Iterable["Activity"]) -> "Activity":
        """Adds up a stream of activities."""
        pending = [cls.none()]
        for part in parts:
            pending.append(part)
            # Merging now and then makes memory grow with the total, and not with the log.
            if sum(map(len, pending)) > 2 * len(pending[0]):
                pending = [pending[0].plus(*pending[1:])]
        return pending[0].plus(*pending[1:])

    def plus(self, *others: "Activity") -> "Activity":
        parts = (self, *others)
        return self._summed(np.concatenate([a.keys for a in parts]), np.concatenate([a.counts for a in parts]))

    @classmethod
    def load(cls, path: Path) -> "Activity":
        if not path.exists():
            return cls.none()
        stored = load_file(path)
        return cls(stored["keys"], stored["counts"].astype(float))

    def save(self, path: Path) -> None:
        save_file({"keys": self.keys, "counts": np.ascontiguousarray(self.counts, np.float32)}, path)

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def rows(self) -> np.ndarray:
        return (self.keys + _PERIODS // 2) // _PERIODS

    @cached_property
    def periods(self) -> np.ndarray:
        return self.keys - self.rows * _PERIODS

    def keep(self, wanted: np.ndarray) -> "Activity":
        return Activity(self.keys[wanted], self.counts[wanted])

    def renumbered(self, new_rows: np.ndarray) -> "Activity":
        """Moves the counts to another catalogue, given each article's row there."""
        return self.of(new_rows[self.rows], self.periods, self.counts)

    def without_clicks(self) -> "Activity":
        return Activity(self.keys, self.counts * np.isin(COUNTS, (SHOWN, ATTENTION)))

    def followed_by(self, later: "Activity") -> "Activity":
        """Appends `later`, which alone counts from its first period on, so that an overlap is not counted twice."""
        return self.keep(self.periods < later.periods.min(initial=_PERIODS)).plus(later)

    def between(self, rows: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """Sums each article's COUNTS from its start period up to, but not including, its end period."""
        base = rows.astype(np.int64) * _PERIODS
        sums = self._sums[self.keys.searchsorted(base + ends)] - self._sums[self.keys.searchsorted(base + starts)]
        return sums * self._UNIT

    def overall(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """Sums the COUNTS of all articles together, from each start period up to, but not including, its end."""
        return self._of_all.between(np.zeros(1, np.int64), starts, ends)

    def faded_clicks(self, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Sums each article's clicks in the periods that ended by its time, each faded since its period's end."""
        clicked = self._clicked
        if not len(clicked):
            return np.zeros(len(rows))
        latest = clicked.keys.searchsorted(rows.astype(np.int64) * _PERIODS + period_of(times)) - 1
        has_clicks = (latest >= 0) & (clicked.rows[latest] == rows)
        ages_s = times - (clicked.periods[latest] + 1) * PERIOD_S
        return np.where(has_clicks, clicked._faded_sums[latest] * fade(ages_s), 0)

    def running_clicks(self, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Counts each article's clicks in the periods that had not ended by its time."""
        return self._clicked.between(rows, period_of(times), np.array(_PERIODS // 2 - 1))[..., CLICKS]

    @cached_property
    def _clicked(self) -> "Activity":
        return self.keep(self.counts[:, CLICKS] > 0)

    @cached_property
    def _faded_sums(self) -> np.ndarray:
        """Gives each key its article's faded clicks at that period's end."""
        return faded_sums(self.rows, self.periods * PERIOD_S / _HALF_LIFE_S, self.counts[:, CLICKS])

    # Running sums are whole numbers of this. In floats, other articles' futures would show in their rounding.
    _UNIT = 2.0**-24

    @cached_property
    def _sums(self) -> np.ndarray:
        units = np.rint(self.counts / self._UNIT).astype(np.int64)
        return np.concatenate([np.zeros((1, len(COUNTS)), np.int64), units.cumsum(0)])

    @cached_property
    def _of_all(self) -> "Activity":
        return self._summed(self.periods, self.counts)
