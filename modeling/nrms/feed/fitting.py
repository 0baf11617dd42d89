"""Fits the second stage's weights, so that a softmax over each feed's pool picks what was clicked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from modeling.nrms.feed.model import FeedModel, Weights
from modeling.nrms.feed.ranker import Pool

_PULL_TO_START = 3.0  # This is the ridge penalty. With few examples the weights stay near where they started.
_FEWEST_WITH_SHOWINGS = 200
_MOST_STEPS = 20
_SMALL_GAIN = 1e-4  # Fitting stops once a step gains less than this much log-likelihood for each example.


@dataclass(frozen=True)
class Example:
    """One feed's candidates, of which at least one was clicked."""

    names: Sequence[str]
    features: np.ndarray  # The shape is candidates × names.
    clicked: np.ndarray
    only_as_shown: np.ndarray  # These candidates are in the pool only because someone else showed them.
    held_out: bool  # NRMS was not trained on a held-out example.

    @classmethod
    def of(cls, pool: Pool, clicked: np.ndarray, held_out: bool) -> "Example":
        others = np.concatenate([pool.rows[:0], *(rows for name, rows in pool.sources.items() if name != "shown")])
        features = np.column_stack(list(pool.features.values())).astype(np.float32)
        return cls(tuple(pool.features), features, clicked, ~np.isin(pool.rows, others), held_out)

    @property
    def has_showings(self) -> bool:
        return "showings.short" in self.names

    def without_showings(self) -> "Example":
        """Gives the example as it would be on a site where the feed is the only list."""
        if not self.has_showings:
            return self
        columns = [at for at, name in enumerate(self.names) if not name.startswith("showings.")]
        kept = ~self.only_as_shown
        names = [self.names[at] for at in columns]
        return Example(names, self.features[kept][:, columns], self.clicked[kept], ~kept[kept], self.held_out)


def fit(start: FeedModel, examples: Sequence[Example]) -> FeedModel:
    plain = [each for example in examples if (each := example.without_showings()).clicked.any()]
    model = replace(start, weights=_fit_in_two_steps(start.weights, plain))
    if len(with_showings := [each for each in examples if each.has_showings]) >= _FEWEST_WITH_SHOWINGS:
        weights = _fit_in_two_steps(start.weights_with_showings or start.weights, with_showings)
        model = replace(model, weights_with_showings=weights)
    return model


def _fit_in_two_steps(start: Weights, examples: Sequence[Example]) -> Weights:
    """Fits the weight of NRMS's score last, on held-out examples. On its own training clicks it would seem too good."""
    if not examples:
        return start
    names = examples[0].names
    is_nrms = np.array([name == "nrms" for name in names])
    weights = np.array([start.get(name, 0.0) for name in names])
    weights = _newton(weights, ~is_nrms, [each for each in examples if not each.held_out])

    # Whatever NRMS's score adds, the plain similarities may give up.
    is_taste = is_nrms | np.array([name == "similarity.mean" for name in names])
    weights = _newton(weights, is_taste, [each for each in examples if each.held_out])
    return dict(zip(names, weights.round(5).tolist(), strict=True))


def _newton(start: np.ndarray, free: np.ndarray, examples: Sequence[Example]) -> np.ndarray:
    """Minimises the examples' cross-entropy and the ridge penalty, by changing the weights that are `free`."""
    weights = start
    loss, gradient, hessian = _derivatives(weights, start, examples)
    step_size = 1.0
    for _ in range(_MOST_STEPS):
        tried = weights.copy()
        tried[free] -= step_size * np.linalg.solve(hessian[np.ix_(free, free)], gradient[free])
        new_loss, new_gradient, new_hessian = _derivatives(tried, start, examples)
        if abs(loss - new_loss) <= _SMALL_GAIN * len(examples):
            break
        if new_loss < loss:
            weights, loss, gradient, hessian, step_size = tried, new_loss, new_gradient, new_hessian, 1.0
        else:
            step_size /= 4
    return weights


def _derivatives(
    weights: np.ndarray, start: np.ndarray, examples: Sequence[Example]
) -> tuple[float, np.ndarray, np.ndarray]:
    loss = _PULL_TO_START / 2 * float((weights - start) @ (weights - start))
    gradient = _PULL_TO_START * (weights - start)
    hessian = _PULL_TO_START * np.eye(len(weights))
    single = weights.astype(np.float32)
    for example in examples:
        logits = example.features @ single
        logits -= logits.max()
        odds = np.exp(logits)
        chances = odds / odds.sum()
        centred = example.features - chances @ example.features
        loss += float(np.log(odds.sum()) - logits[example.clicked].mean())
        gradient -= centred[example.clicked].mean(0)
        hessian += (centred.T * chances) @ centred
    return loss, gradient, hessian
