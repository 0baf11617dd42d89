"""Has an entailment model judge a sample of the texts, since the verifier must not mark its own work."""

from collections.abc import Sequence

import numpy as np
import torch

from modeling.errors import PretrainedError
from modeling.kobe import defaults
from modeling.kobe.judge import Judge
from modeling.kobe.product import ProductText
from modeling.scripts import is_chinese
from workflows.products.evaluation.scorer import Counts
from workflows.terminal import warn

_MOST_JUDGED = 100  # On a CPU, the judge takes far longer over a text than a small KOBE does.


def open_judge(name: str | None, products: Sequence[ProductText], device: torch.device) -> Judge | None:
    """Loads the judge that a setting names. If the default cannot be had, scoring goes on without one."""
    if name != "auto":
        return Judge(name, device) if name else None
    try:
        return Judge(defaults.JUDGES[is_chinese(product.subject for product in products[:_MOST_JUDGED])], device)
    except PretrainedError as error:
        warn(f"{error} The texts are scored without a judge.")
        return None


def judged_places(count: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(_MOST_JUDGED, count), dtype=int)


def judged_counts(judge: Judge, products: Sequence[ProductText], texts: Sequence[str]) -> Counts:
    """Returns the judge's counts for the products at `judged_places`."""
    places = judged_places(len(products))
    found = judge.judge([products[at] for at in places], [texts[at] for at in places])
    return {
        "judge_contradiction_rate": np.array([[each.contradicted > 0, 1] for each in found], float),
        "judge_unentailed_rate": np.array([[each.unentailed, each.clauses] for each in found], float),
    }
