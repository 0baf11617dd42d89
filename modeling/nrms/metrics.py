"""MIND's metrics: computed for each impression, then averaged."""

from dataclasses import dataclass, field

import numpy as np

from modeling.rows import Ragged

METRICS = ("auc", "mrr", "ndcg_at_5", "ndcg_at_10")


def ranks_of(scores: Ragged, tiebreaks: np.ndarray) -> Ragged:
    """Returns the 1-based rank of each score within its list, highest first."""
    ranks = np.empty(len(scores.values), np.int64)
    ranks[np.lexsort((tiebreaks, -scores.values, scores.owners))] = scores.positions + 1
    return scores.with_values(ranks)


def impression_metrics(scores: Ragged, labels: np.ndarray, tiebreaks: np.ndarray) -> np.ndarray:
    """Returns a row of METRICS for each impression that has both a click and a non-click. AUC counts a tie as half."""
    owners = scores.owners
    labels = labels.astype(bool)

    def over_clicks(values: np.ndarray) -> np.ndarray:
        return np.bincount(owners, values * labels, minlength=len(scores))

    ranks = ranks_of(scores, tiebreaks).values
    # With ties reversed, the mean of an article's two ranks is the middle of its tie.
    reverse_ties = ranks_of(scores, -ranks).values
    clicks = over_clicks(np.ones(len(labels)))
    pairs = clicks * (scores.lengths - clicks)
    ideal = np.cumsum(1 / np.log2(np.arange(10) + 2))

    with np.errstate(divide="ignore", invalid="ignore"):
        auc = 1 - (over_clicks((ranks + reverse_ties) / 2) - clicks * (clicks + 1) / 2) / pairs
        mrr = over_clicks(1 / ranks) / clicks
        ndcgs = [
            over_clicks((ranks <= k) / np.log2(ranks + 1)) / ideal[np.minimum(clicks, k).astype(int) - 1]
            for k in (5, 10)
        ]
    return np.column_stack([auc, mrr, *ndcgs])[pairs > 0]


def metrics_of_ranks(ranks: Ragged, labels: np.ndarray) -> np.ndarray:
    """Returns a row of METRICS for each ranked impression that has both a click and a non-click."""
    return impression_metrics(ranks.with_values(-ranks.values), labels, ranks.values)


@dataclass
class MetricAccumulator:
    """Running sums of the metrics, so that impressions can stream and workers can pool their results."""

    scored: int = 0
    left_out: int = 0  # This counts the impressions that lack a click or lack a non-click.
    sums: np.ndarray = field(default_factory=lambda: np.zeros(len(METRICS)))

    def add(self, ranks: Ragged, labels: np.ndarray) -> None:
        values = metrics_of_ranks(ranks, labels)
        self.merge(MetricAccumulator(len(values), len(ranks) - len(values), values.sum(0)))

    def merge(self, other: "MetricAccumulator") -> None:
        self.scored += other.scored
        self.left_out += other.left_out
        self.sums += other.sums

    def means(self) -> dict[str, float]:
        return dict(zip(METRICS, (self.sums / self.scored).tolist(), strict=True))
