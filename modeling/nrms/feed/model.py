"""The second stage: a weighted sum of a candidate's features, which is its logit in a softmax over the feed's pool."""

from dataclasses import dataclass

import numpy as np

from modeling.nrms.feed.features import Features

Weights = dict[str, float]  # A feature that has no weight does not count.

_USUAL_HALF_LIFE_S = 3 * 3600.0
# A site without clicks is served by these, and training starts from them. Each feature is at 0 where nothing is known.
_POPULAR_AND_FRESH = {
    "clicks.short": 0.7,
    "clicks.middle": 0.3,
    "clicks.long": 0.2,
    "clicks.longest": 0.1,
    "age.log": -0.25,
    "age.fresh": 1.5,
    "age.unknown": -1.3,
}
_PERSONAL = {
    "similarity.mean": 1.0,
    "similarity.nearest_three": 0.7,
    "similarity.nearest": 0.3,
    "category": 0.3,
    "together.long": 0.2,
    "together.longest": 0.2,
    "passed_over": -0.3,
}


@dataclass(frozen=True)
class FeedModel:
    """The site's half-life in seconds, and the features' weights.

    Where someone else's showings are known they say much, and the other features less. That case has its own weights.
    """

    half_life: float
    weights: Weights
    weights_with_showings: Weights | None = None

    @classmethod
    def untrained(cls, half_life: float = _USUAL_HALF_LIFE_S) -> "FeedModel":
        return cls(half_life, _POPULAR_AND_FRESH | _PERSONAL)

    def score(self, features: Features, is_cold: bool) -> np.ndarray:
        weights = self.weights
        if self.weights_with_showings and "showings.short" in features:
            weights = self.weights_with_showings
        scores = weighted_sum(features, weights)
        if is_cold:  # A reader of whom nothing is known gets what is popular, even if training found little use for it.
            scores += weighted_sum(features, _POPULAR_AND_FRESH) / 2
        return scores


def weighted_sum(features: Features, weights: Weights) -> np.ndarray:
    """Adds up feature by feature, so that an article's score does not depend on which others are beside it."""
    scores = np.zeros(len(features["nrms"]))
    for name, weight in weights.items():
        scores += weight * features[name]
    return scores
