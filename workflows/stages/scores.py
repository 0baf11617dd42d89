"""What an evaluation finds, and the bootstrap that gives its 95% intervals.

Readers or titles are resampled, not rows, since one reader's impressions are alike.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from modeling.bundle import Kind
from modeling.nrms.metrics import METRICS

SAMPLES = 10
MAIN_SCORE: dict[Kind, str] = {"nrms": "auc", "kobe": "bleu"}

_GROUPS = 2048  # readers are pooled by a hash, so that neither memory nor time grows with the log
_RESAMPLES = 1000
_ENDS = (0.025, 0.975)


@dataclass(frozen=True)
class Evaluation:
    metrics: dict[str, float]
    baselines: dict[str, dict[str, float]]
    details: dict[str, Any]  # what was counted, and how
    samples: list[dict[str, Any]]
    warnings: list[str] = field(default_factory=list)
    intervals: dict[str, dict[str, list[float]]] = field(default_factory=dict)  # 95%, of the model and each baseline
    slices: dict[str, dict[str, Any]] = field(default_factory=dict)
    variety: dict[str, dict[str, float]] = field(default_factory=dict)


@dataclass
class GroupedSums:
    """Of the ranking metrics."""

    sums: np.ndarray = field(default_factory=lambda: np.zeros((_GROUPS, len(METRICS))))
    sizes: np.ndarray = field(default_factory=lambda: np.zeros(_GROUPS))

    def add(self, reader_hashes: np.ndarray, values: np.ndarray) -> None:
        np.add.at(self.sums, reader_hashes % _GROUPS, values)
        np.add.at(self.sizes, reader_hashes % _GROUPS, 1)

    def __len__(self) -> int:
        return int(self.sizes.sum())

    def __sub__(self, other: "GroupedSums") -> "GroupedSums":
        """The paired difference from another ranking of the same impressions."""
        return GroupedSums(self.sums - other.sums, self.sizes)

    def means(self) -> dict[str, float]:
        return dict(zip(METRICS, (self.sums.sum(0) / len(self)).tolist(), strict=True))

    def intervals(self) -> dict[str, list[float]]:
        totals = _weights() @ np.column_stack([self.sums, self.sizes])
        return dict(zip(METRICS, np.quantile(totals[:, :-1] / totals[:, -1:], _ENDS, 0).T.tolist(), strict=True))


def interval(score: Callable[[Sequence[float]], float], counts: np.ndarray, hashes: np.ndarray) -> list[float]:
    """For a score of the counts' totals. Each row of `counts` has a hash, and equal ones are resampled together."""
    sums = np.zeros((_GROUPS, counts.shape[1]))
    np.add.at(sums, hashes % _GROUPS, counts)
    return np.quantile([score(totals) for totals in (_weights() @ sums).tolist()], _ENDS).tolist()


@cache
def _weights() -> np.ndarray:
    """The Bayesian bootstrap's. They are never 0, so no resample of a small slice is empty."""
    return np.random.default_rng(0).standard_exponential((_RESAMPLES, _GROUPS))
