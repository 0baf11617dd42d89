"""What an evaluation finds, and the bootstrap that gives its 95% intervals.

Readers or titles are resampled, not rows, since one reader's impressions are alike.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

SAMPLES = 10


GROUPS = 2048  # readers are pooled by a hash, so that neither memory nor time grows with the log
_RESAMPLES = 1000
INTERVAL_ENDS = (0.025, 0.975)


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


def interval(score: Callable[[Sequence[float]], float], counts: np.ndarray, hashes: np.ndarray) -> list[float]:
    """For a score of the counts' totals. Each row of `counts` has a hash, and equal ones are resampled together."""
    sums = np.zeros((GROUPS, counts.shape[1]))
    np.add.at(sums, hashes % GROUPS, counts)
    return np.quantile([score(totals) for totals in (bootstrap_weights() @ sums).tolist()], INTERVAL_ENDS).tolist()


@cache
def bootstrap_weights() -> np.ndarray:
    """The Bayesian bootstrap's. They are never 0, so no resample of a small slice is empty."""
    return np.random.default_rng(0).standard_exponential((_RESAMPLES, GROUPS))
