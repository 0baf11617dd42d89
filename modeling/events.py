"""What the training loop tells whoever is watching."""

from dataclasses import dataclass


@dataclass(frozen=True)
class StepDone:
    step: int
    total_steps: int
    epoch: int
    loss: float


@dataclass(frozen=True)
class EpochDone:
    epoch: int
    step: int
    metrics: dict[str, float]


Event = StepDone | EpochDone
