"""An experiment's arms, and how readers are dealt among them."""

import hashlib
from bisect import bisect
from dataclasses import dataclass
from itertools import accumulate

MOST_READ, NEWEST = BASELINES = ("most-read", "newest")

_CLOCK_SKEW_S = 300


@dataclass(frozen=True)
class Arm:
    label: str
    model: str  # This is one of BASELINES, NAME/VERSION or a bundle's absolute path.
    share: float

    @property
    def baseline(self) -> str | None:
        return self.model if self.model in BASELINES else None


@dataclass(frozen=True)
class Experiment:
    """A named split of the readers. The first arm is the control, and the shares add up to 1."""

    name: str
    arms: tuple[Arm, ...]
    started: float
    stopped: float | None = None

    @property
    def logged_from(self) -> float:
        """Gives the earliest time that its impressions can have, since a replica's clock may be behind."""
        return self.started - _CLOCK_SKEW_S

    def arm_of(self, reader: str) -> Arm:
        """Picks by a hash of the reader and this experiment's name, so every replica agrees without asking another.

        Changing the hash would move the readers of running experiments.
        """
        digest = hashlib.blake2b(f"{self.name}\0{reader}".encode(), digest_size=8).digest()
        bounds = list(accumulate(arm.share for arm in self.arms[:-1]))
        return self.arms[bisect(bounds, int.from_bytes(digest) / 2**64)]
