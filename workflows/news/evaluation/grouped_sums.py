"""Sums the ranking metrics by groups of readers, so that they can be resampled."""

from dataclasses import dataclass, field

import numpy as np

from modeling.nrms.metrics import METRICS
from workflows.stages.scores import GROUPS, INTERVAL_ENDS, bootstrap_weights


@dataclass
class GroupedSums:
    """The sums of the ranking metrics, and the number of impressions, for each group of readers."""

    sums: np.ndarray = field(default_factory=lambda: np.zeros((GROUPS, len(METRICS))))
    sizes: np.ndarray = field(default_factory=lambda: np.zeros(GROUPS))

    def add(self, reader_hashes: np.ndarray, values: np.ndarray) -> None:
        np.add.at(self.sums, reader_hashes % GROUPS, values)
        np.add.at(self.sizes, reader_hashes % GROUPS, 1)

    def __len__(self) -> int:
        return int(self.sizes.sum())

    def __sub__(self, other: "GroupedSums") -> "GroupedSums":
        """Returns the paired difference from another ranking of the same impressions."""
        return GroupedSums(self.sums - other.sums, self.sizes)

    def means(self) -> dict[str, float]:
        return dict(zip(METRICS, (self.sums.sum(0) / len(self)).tolist(), strict=True))

    def intervals(self) -> dict[str, list[float]]:
        """Returns each metric's bootstrap interval."""
        totals = bootstrap_weights() @ np.column_stack([self.sums, self.sizes])
        ends = np.quantile(totals[:, :-1] / totals[:, -1:], INTERVAL_ENDS, 0)
        return dict(zip(METRICS, ends.T.tolist(), strict=True))
