"""Compares two models on the same rows, by a paired interval."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from workflows.stages.scores import INTERVAL_ENDS, resampled

_FEWEST_UNITS = 10  # A bootstrap of fewer readers or titles is far too sure of itself.


@dataclass(frozen=True)
class Comparison:
    """A candidate's score beside the champion's. `lead` is the 95% interval of their difference."""

    metric: str
    candidate: float
    champion: float
    lead: list[float] | None
    units: int  # This counts the readers or titles.
    verdict: Literal["better", "worse", "tie", "too_little_data"]

    def __str__(self) -> str:
        scores = f"{self.metric} is {self.candidate:.4f}, against {self.champion:.4f}"
        if self.lead is None:
            return f"{scores}, but {self.units} reader(s) or title(s) are too little data to tell"
        return f"{scores} (a lead of {self.lead[0]:+.4f} to {self.lead[1]:+.4f})"


def compare(
    metric: str,
    score: Callable[[Sequence[float]], float],
    candidate: np.ndarray,
    champion: np.ndarray,
    hashes: np.ndarray,
) -> Comparison:
    """Compares two tables of counts, whose totals give a score. Rows with equal hashes are resampled together."""
    from scipy.special import stdtrit  # Every command imports this module, and few need SciPy.

    scores = score(candidate.sum(0).tolist()), score(champion.sum(0).tolist())
    units = len(np.unique(hashes))
    if units < _FEWEST_UNITS:
        return Comparison(metric, *scores, None, units, "too_little_data")

    # Student's interval is used, since the bootstrap's own percentiles would trust a difference in just two rows.
    width = candidate.shape[1]
    leads = resampled(
        lambda totals: score(totals[:width]) - score(totals[width:]), np.hstack([candidate, champion]), hashes
    )
    margin = stdtrit(units - 1, INTERVAL_ENDS[1]) * np.std(leads)
    lead = (scores[0] - scores[1] + np.array([-margin, margin])).round(9).tolist()
    low, high = lead
    return Comparison(metric, *scores, lead, units, "better" if low > 0 else "worse" if high < 0 else "tie")
