"""The result of an evaluation, and the bootstrap that gives its 95% intervals.

Readers or titles are resampled, not rows, since one reader's impressions are alike.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

SAMPLES = 10  # An evaluation shows at most this many example answers.
GROUPS = 2048  # Readers are pooled by a hash, so that neither memory nor time grows with the log.
INTERVAL_ENDS = (0.025, 0.975)

_RESAMPLES = 1000


@dataclass(frozen=True)
class Evaluation:
    """A model's scores on one data set, beside those of the baselines."""

    metrics: dict[str, float]
    baselines: dict[str, dict[str, float]]
    details: dict[str, Any]  # These say what was counted, and how.
    samples: list[dict[str, Any]]
    warnings: list[str] = field(default_factory=list)
    # These are the 95% intervals of the model and of each baseline.
    intervals: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    slices: dict[str, dict[str, Any]] = field(default_factory=dict)
    variety: dict[str, dict[str, float]] = field(default_factory=dict)
    feed: dict[str, Any] | None = None  # NRMS's feed has its own `metrics`, `baselines`, `intervals` and more.


def interval(score: Callable[[Sequence[float]], float], counts: np.ndarray, hashes: np.ndarray) -> list[float]:
    """Returns the 95% interval of a score that is computed from the totals of the columns of `counts`.

    Each row of `counts` has a hash, and rows with equal hashes are resampled together.
    """
    return np.quantile(resampled(score, counts, hashes), INTERVAL_ENDS).tolist()


def resampled(score: Callable[[Sequence[float]], float], counts: np.ndarray, hashes: np.ndarray) -> list[float]:
    sums = np.zeros((GROUPS, counts.shape[1]))
    np.add.at(sums, hashes % GROUPS, counts)
    return [score(totals) for totals in (bootstrap_weights() @ sums).tolist()]


@cache
def bootstrap_weights() -> np.ndarray:
    """Returns the Bayesian bootstrap's weights. They are never 0, so no resample of a small slice is empty."""
    return np.random.default_rng(0).standard_exponential((_RESAMPLES, GROUPS))
