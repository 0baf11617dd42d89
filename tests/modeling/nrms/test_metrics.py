import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import ndcg_score, roc_auc_score

from modeling.nrms.metrics import MetricAccumulator, impression_metrics, ranks_of
from modeling.rows import Ragged

IMPRESSIONS = st.lists(
    st.lists(st.tuples(st.integers(0, 5), st.booleans()), min_size=1, max_size=15), min_size=1, max_size=4
)


def test_the_worked_example():
    accumulator = MetricAccumulator()
    accumulator.add(Ragged.of([[1, 2, 3, 4, 5]]), np.array([0, 1, 0, 1, 0]))
    assert accumulator.means() == pytest.approx(
        {"auc": 0.5, "mrr": 0.375, "ndcg_at_5": 0.65092, "ndcg_at_10": 0.65092}, abs=1e-5
    )


@given(IMPRESSIONS)
def test_metrics_match_scikit_learn(impressions):
    scores = Ragged.of([score for score, _ in each] for each in impressions)
    labels = Ragged.of([label for _, label in each] for each in impressions)
    ranks = ranks_of(scores, scores.positions)
    expected = [
        [
            roc_auc_score(labels[at], scores[at]),
            np.mean(1 / ranks[at][labels[at] == 1]),
            *(ndcg_score([labels[at]], [-ranks[at]], k=k) for k in (5, 10)),
        ]
        for at in range(len(scores))
        if len(set(labels[at])) == 2
    ]
    found = impression_metrics(scores, labels.values, scores.positions)
    np.testing.assert_allclose(found, np.reshape(expected, (-1, 4)), atol=1e-12)


def test_auc_is_averaged_over_impressions_and_not_pooled():
    accumulator = MetricAccumulator()
    accumulator.add(Ragged.of([[1, 2], range(1, 11)]), np.array([1, 0, *[0] * 9, 1]))
    assert accumulator.means()["auc"] == 0.5


def test_impressions_with_one_class_are_counted_and_left_out():
    accumulator = MetricAccumulator()
    accumulator.add(Ragged.of([[1, 2], [1, 2], [2, 1]]), np.array([0, 0, 1, 1, 0, 1]))
    assert (accumulator.scored, accumulator.left_out, accumulator.means()["auc"]) == (1, 2, 1.0)
