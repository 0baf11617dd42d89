"""Sums the ranking metrics by groups of readers, so that they can be resampled."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from modeling.nrms.catalogue import tiebreaks
from modeling.nrms.metrics import METRICS
from modeling.seeded import seeded_hash
from workflows.stages.comparison import Comparison, compare
from workflows.stages.scores import GROUPS, INTERVAL_ENDS, bootstrap_weights

_FEWEST_READERS = 30


def units(users: pl.Series, numbers: np.ndarray) -> np.ndarray:
    """Returns a hash for each numbered impression by which the bootstrap groups it.

    The groups are readers. An impression without one is its own group, as is each if `users` has too few readers.
    """
    is_alone = (users == "").to_numpy() | (users.n_unique() < _FEWEST_READERS)
    return np.where(is_alone, (seeded_hash(numbers) % GROUPS).astype(np.int64), tiebreaks(users))


class GroupedSums:
    """The sums of some metrics, and the number of impressions, for each group of readers."""

    def __init__(self, metrics: Sequence[str] = METRICS) -> None:
        self.metrics = metrics
        self.sums = np.zeros((GROUPS, len(metrics)))
        self.sizes = np.zeros(GROUPS)

    def add(self, reader_hashes: np.ndarray, values: np.ndarray) -> None:
        np.add.at(self.sums, reader_hashes % GROUPS, values)
        np.add.at(self.sizes, reader_hashes % GROUPS, 1)

    def __len__(self) -> int:
        return int(self.sizes.sum())

    def __sub__(self, other: "GroupedSums") -> "GroupedSums":
        """Returns the paired difference from another ranking of the same impressions."""
        difference = GroupedSums(self.metrics)
        difference.sums, difference.sizes = self.sums - other.sums, self.sizes
        return difference

    def means(self) -> dict[str, float]:
        return dict(zip(self.metrics, (self.sums.sum(0) / len(self)).tolist(), strict=True))

    def intervals(self) -> dict[str, list[float]]:
        """Returns each metric's bootstrap interval."""
        totals = bootstrap_weights() @ np.column_stack([self.sums, self.sizes])
        ends = np.quantile(totals[:, :-1] / totals[:, -1:], INTERVAL_ENDS, 0)
        return dict(zip(self.metrics, ends.T.tolist(), strict=True))

    def compared_with(self, champion: "GroupedSums", metric: str, name: str) -> Comparison:
        """Compares one metric with another model's on the same impressions."""
        column = self.metrics.index(metric)
        filled = np.flatnonzero(self.sizes)
        counts = [np.column_stack([side.sums[filled, column], side.sizes[filled]]) for side in (self, champion)]
        return compare(name, lambda totals: totals[0] / totals[1], counts[0], counts[1], filled)
