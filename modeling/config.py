"""Settings of the training loop, and the range checks that every config shares."""

import math
from dataclasses import dataclass
from typing import Literal


def require_at_least(config: object, minimum: float, *names: str) -> None:
    """Raises ValueError unless each named field is None, or is finite and at least `minimum`."""
    for name in names:
        value = getattr(config, name)
        if value is not None and not minimum <= value < math.inf:
            raise ValueError(f"{name} is {value}; it must be at least {minimum}")


def require_share(config: object, *names: str) -> None:
    """Raises ValueError unless each named field is at least 0 and below 1."""
    for name in names:
        value = getattr(config, name)
        if not 0 <= value < 1:
            raise ValueError(f"{name} is {value}; it must be at least 0 and below 1")


@dataclass(frozen=True)
class TrainConfig:
    """The settings of the training loop, which both models use."""

    epochs: int = 10
    batch_size: int = 64  # This counts the rows of one step over all workers.
    accumulate: int = 1  # Each worker cuts its rows into this many micro-batches, to save memory.
    learning_rate: float = 1e-4
    warmup_steps: int = 0
    schedule: Literal["constant", "linear", "inverse_sqrt"] = "constant"
    beta2: float = 0.999
    weight_decay: float = 0.0
    clip_norm: float = 5.0
    patience: int = 3  # Training stops after this many epochs without a better score. With 0 it never stops early.
    keep_start: bool = False  # If set, the starting weights stay unless an epoch scores better.
    max_steps: int | None = None
    checkpoint_steps: int = 2000
    mixed_precision: bool = True  # This applies on GPUs only.
    seed: int = 0

    def __post_init__(self) -> None:
        require_at_least(self, 1, "epochs", "batch_size", "accumulate", "max_steps", "checkpoint_steps")
        require_at_least(self, 0, "learning_rate", "warmup_steps", "weight_decay", "patience", "seed")
        require_at_least(self, 1e-6, "clip_norm")
        require_share(self, "beta2")
