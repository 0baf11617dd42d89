"""What an evaluation finds."""

from dataclasses import dataclass, field
from typing import Any

from modeling.bundle import Kind

SAMPLES = 10
MAIN_SCORE: dict[Kind, str] = {"nrms": "auc", "kobe": "bleu"}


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
