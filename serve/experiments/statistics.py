"""Compares click rates in a way that stays valid however often one looks.

The reader is the unit, since one reader's impressions are not independent. A rate's variance comes from the delta
method, a lift's interval from Fieller's theorem, and the critical value from a normal-mixture confidence sequence.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

ALPHA = 0.05
FEWEST_CLICKERS = 20  # An arm is compared once it is large enough to expect this many readers who click.

_LIKELY_LIFT = 0.2  # The sequence is tightest for lifts of about this size, and valid for any.
_SMALLEST_LIFT = 0.02  # Traffic is never estimated for a smaller lift than this.
_MISMATCH_ODDS = 1000


@dataclass(frozen=True)
class Rate:
    """One arm's clicks for each impression, with the variance of that estimate."""

    users: int
    clickers: int
    impressions: int
    clicks: int
    variance: float

    @classmethod
    def of(cls, impressions: np.ndarray, clicks: np.ndarray) -> "Rate":
        """Takes each reader's counts."""
        users, shown, clicked = len(impressions), int(impressions.sum()), int(clicks.sum())
        variance = 0.0
        if users > 1:
            residuals = clicks - impressions * clicked / shown
            variance = users * float(residuals.var(ddof=1)) / shown**2
        return cls(users, int(np.count_nonzero(clicks)), shown, clicked, variance)

    @property
    def value(self) -> float:
        return self.clicks / (self.impressions or 1)

    @property
    def interval(self) -> tuple[float, float] | None:
        """Bounds the rate for a single look, unless too few readers have clicked."""
        radius = 1.96 * math.sqrt(self.variance)
        return (max(self.value - radius, 0), self.value + radius) if self.clickers >= FEWEST_CLICKERS else None


@dataclass(frozen=True)
class Comparison:
    """An arm beside another. All its statements hold together with probability 1 - `alpha`."""

    arm: Rate
    other: Rate
    alpha: float = ALPHA

    @property
    def lift(self) -> float | None:
        return self.arm.value / self.other.value - 1 if self.arm.users and self.other.clicks else None

    @property
    def is_ahead(self) -> bool:
        """Tells whether the arm is shown to have the higher rate."""
        return self._is_ready and self._difference > _critical_value(self._error, self.alpha) * self._error

    @property
    def interval(self) -> tuple[float, float] | None:
        """Bounds the lift, unless there are too few clicks for that."""
        if not self._is_ready:
            return None
        arm, other = self.arm, self.other
        if arm.users < other.users:  # The smaller arm takes whatever pooling adds to the variance.
            arm = replace(arm, variance=self._variance - other.variance)
        else:
            other = replace(other, variance=self._variance - arm.variance)
        return Comparison(arm, other).interval_at(_critical_value(self._error, self.alpha))

    def interval_at(self, z: float) -> tuple[float, float] | None:
        """Bounds the lifts that lie within `z` standard errors of the data."""
        arm, other = self.arm, self.other
        scale = other.value**2 - z**2 * other.variance
        if scale <= 0:
            return None
        centre = arm.value * other.value
        radius = z * math.sqrt(arm.value**2 * other.variance + scale * arm.variance)
        return max((centre - radius) / scale, 0) - 1, (centre + radius) / scale - 1

    @property
    def growth_needed(self) -> float:
        """Estimates by what factor the readers must multiply for the present difference to show."""
        growth = max(1.0, self._shortfall)
        if math.isfinite(growth):
            difference = max(abs(self._difference), _SMALLEST_LIFT)
            while (error := self._error / growth**0.5) and _critical_value(error, self.alpha) * error >= difference:
                growth *= 1.05
        return growth

    @property
    def _is_ready(self) -> bool:
        return self._shortfall <= 1 and self._error > 0

    @property
    def _shortfall(self) -> float:
        """Gives the factor by which the smaller arm is too small for a normal approximation."""
        sizes = self.arm.users, self.other.users
        expected = min(sizes) * (self.arm.clickers + self.other.clickers) / (sum(sizes) or 1)
        return FEWEST_CLICKERS / expected if expected else math.inf

    @property
    def _variance(self) -> float:
        """Gives the variance of the difference, which is at least what the arms' pooled readers imply.

        A small arm that has not yet met one of the few keen readers underestimates both its rate and its variance.
        """
        arm, other = self.arm, self.other
        pooled = arm.variance * arm.users / other.users + other.variance * other.users / arm.users
        return max(arm.variance + other.variance, pooled)

    # These two are relative to the arms' mean rate.
    @property
    def _difference(self) -> float:
        return 2 * (self.arm.value - self.other.value) / (self.arm.value + self.other.value)

    @property
    def _error(self) -> float:
        return 2 * math.sqrt(self._variance) / (self.arm.value + self.other.value)


def _critical_value(error: float, alpha: float) -> float:
    """Gives the standard errors that a difference must exceed. It takes the place of 1.96, and is about 3 or more."""
    information = (_LIKELY_LIFT / error) ** 2
    return math.sqrt((1 + 1 / information) * math.log((1 + information) / alpha**2))


def comparisons(rates: Sequence[Rate]) -> list[list[Comparison]]:
    """Sets each arm beside each arm. The pairs share ALPHA."""
    alpha = ALPHA / math.comb(len(rates), 2)
    return [[Comparison(arm, other, alpha) for other in rates] for arm in rates]


def winner(rates: Sequence[Rate]) -> int | None:
    """Finds the arm that is shown to be ahead of every other."""
    leads = [sum(each.is_ahead for each in row) for row in comparisons(rates)]
    return leads.index(len(rates) - 1) if len(rates) - 1 in leads else None


def sizes_mismatch(users: Sequence[int], shares: Sequence[float]) -> bool:
    """Tells whether the arms' sizes are far likelier under some other shares than under these.

    This Bayes factor, with a flat prior, raises a false alarm in at most 1 experiment in 1,000, at any look.
    """
    any_shares = math.lgamma(len(users)) + sum(math.lgamma(n + 1) for n in users) - math.lgamma(sum(users) + len(users))
    these_shares = sum(n * math.log(share) for n, share in zip(users, shares, strict=True))
    return any_shares - these_shares > math.log(_MISMATCH_ODDS)
