"""A linear classifier of texts, stored as plain arrays. It guesses missing labels, and judges written texts."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file

from modeling.scripts import WORD


def features_of(text: str) -> list[str]:
    """Returns a text's distinct words or Chinese characters, and its distinct pairs of neighbouring ones."""
    units = WORD.findall(text.casefold())
    return list(dict.fromkeys([*units, *map(" ".join, pairwise(units))]))


@dataclass(frozen=True)
class Classifier:
    """A linear model that gives a text one of its labels."""

    labels: list[str]
    features: list[str]
    weights: np.ndarray  # There is a row for each feature, and a last row of biases.

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {feature: row for row, feature in enumerate(self.features)}

    def classify(self, texts: Sequence[str]) -> list[str]:
        return [self.labels[self._scores(text).argmax()] for text in texts]

    def _scores(self, text: str) -> np.ndarray:
        rows = [self._rows[feature] for feature in features_of(text) if feature in self._rows]
        return self.weights[rows].sum(0, np.float32) / max(len(rows), 1) ** 0.5 + self.weights[-1]


def save_classifiers(classifiers: Mapping[str, Classifier], path: Path) -> None:
    described = {name: json.dumps([each.labels, each.features]) for name, each in classifiers.items()}
    weights = {name: np.ascontiguousarray(each.weights, np.float16) for name, each in classifiers.items()}
    save_file(weights, path, metadata=described)


def load_classifiers(path: Path) -> dict[str, Classifier]:
    if not path.exists():
        return {}
    with safe_open(path, "numpy") as file:
        described = {name: json.loads(text) for name, text in (file.metadata() or {}).items()}
        return {
            name: Classifier(labels, features, file.get_tensor(name)) for name, (labels, features) in described.items()
        }
