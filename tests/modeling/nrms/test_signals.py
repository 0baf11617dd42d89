from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from modeling.nrms.activity import Activity
from modeling.nrms.batches import draw_negatives, training_batch
from modeling.nrms.candidates import Candidates
from modeling.nrms.config import NrmsConfig
from modeling.nrms.ranker import Ranker
from modeling.nrms.signals import category_share, timed_signals
from modeling.rows import Ragged
from tests.modeling.toys import CPU, nrms_toy, scores_of

SIGNALS = dict.fromkeys(("category", "recency", "age", "exposure", "click_rate"), True)
HOUR = 3600
# Each impression has a time, and maps each of its articles to whether it was clicked.
LOGS = st.lists(
    st.tuples(st.integers(-60 * HOUR, 60 * HOUR), st.dictionaries(st.integers(-1, 4), st.booleans(), min_size=1)),
    max_size=12,
)


def activity_of(log):
    labels = Ragged.of(list(shown.values()) for _, shown in log).values
    return Activity.of_impressions(Ragged.of(list(shown) for _, shown in log), np.array([t for t, _ in log]), labels)


def signals_at(time, activity, published=np.nan):
    found = timed_signals(NrmsConfig(**SIGNALS), activity, np.arange(5), np.full(5, published), np.array([time]))
    return {name: values.tolist() for name, values in found.items()}


@given(LOGS, LOGS, st.integers(-HOUR, HOUR))
def test_changing_the_present_or_the_future_changes_no_signal(log, other, now):
    past, future = [each for each in log if each[0] < now], [(now + abs(time) // 2, shown) for time, shown in other]
    assert signals_at(now, activity_of(past + future)) == signals_at(now, activity_of(past))


@given(LOGS, st.integers(-3, 3), st.integers(0, 100))
def test_counts_are_those_of_a_loop_however_the_log_is_cut(log, start, span):
    activity = Activity.total(activity_of(log[at::3]) for at in range(3))
    within = [shown for time, shown in log if start * 60 <= time // 600 < start * 60 + span]
    expected = [
        np.sum([[0] * 4, *([1, 1 / len(s), 1 / len(s), s[row]] for s in within if row in s)], 0) for row in range(-1, 5)
    ]
    ends = np.array(start * 60), np.array(start * 60 + span)
    np.testing.assert_allclose(activity.between(np.arange(-1, 5), *ends), expected, atol=1e-6)
    np.testing.assert_allclose(activity.overall(*ends), [np.sum(expected, 0)], atol=1e-6)


def test_each_signal_says_what_its_name_does_and_is_zero_where_nothing_is_known():
    log = [(0, {0: True, 1: False})] * 9 + [(0, {1: False, 2: False, 3: True})]
    signals = {name: np.array(values) for name, values in signals_at(HOUR, activity_of(log)).items()}
    reach, prominence = signals["exposure"][:, :2].T
    assert reach[1] > reach[0] > reach[2] > 0
    assert prominence[0] > 0 > prominence[2]
    assert signals["click_rate"][0, 0] > 0 > signals["click_rate"][1, 0]
    assert not any(values[4].any() for values in signals.values())
    assert not np.any(signals_at(HOUR, activity_of(log).without_clicks())["click_rate"])
    assert not np.any(list(signals_at(49 * HOUR, activity_of(log))["exposure"]))
    assert signals_at(6 * HOUR, Activity.none(), published=0)["age"][0][0] == 0.5


def test_a_categorys_share_ignores_articles_that_have_none():
    shares = category_share(Ragged.of([[1, 1, 2, 0, 0, 0], []]), np.array([[0], [1]]), np.array([0, 1, 2, 3]))
    assert shares[..., 0].tolist() == [[0, 1, 0.5, 0], [0] * 4]


def test_overlapping_activity_counts_once():
    early, late = activity_of([(0, {0: True}), (HOUR, {0: True})]), activity_of([(HOUR, {0: False})])
    assert early.followed_by(late).between(np.array([0]), np.array(0), np.array(99)).tolist() == [[2, 2, 2, 1]]


def test_training_and_ranking_give_the_same_scores():
    task, rows = nrms_toy(**SIGNALS)
    for name, weight in task.model.named_parameters():
        if name.startswith(("signals", "user.recency")):
            torch.nn.init.normal_(weight)
    candidates = np.column_stack([rows.numbers["clicked"], draw_negatives(rows, 4, 0, 0)])
    signals = {name: torch.from_numpy(values) for name, values in task.signals(rows, candidates).items()}
    assert [name for name, values in signals.items() if values.any()] == ["age", "exposure", "click_rate", "category"]
    trained = task.model(replace(training_batch(rows, candidates, task._texts, CPU), signals=signals))
    ranker = Ranker(task.model.eval(), task.encoder, task.snapshot)
    users, offered = ranker.embed_users(rows.lists["history"]), Ragged.of(candidates)
    parts = Candidates(ranker.articles, rows.numbers["time"], offered)
    summed = ranker.content_score(users, parts) + ranker.context_score(parts)
    assert summed == pytest.approx(trained.flatten().tolist(), abs=1e-5)

    ranked = scores_of(ranker, rows.lists["history"], offered, rows.numbers["time"]).values.reshape(trained.shape)
    assert ranked[~users.cold] == pytest.approx(trained.detach().numpy()[~users.cold], abs=1e-5)


def test_only_recency_makes_the_order_of_clicks_matter():
    task, _ = nrms_toy(recency=True)
    ranker, histories = (
        Ranker(task.model.eval(), task.encoder, task.snapshot),
        Ragged.of([[1, 2, 3], [3, 2, 1], [1] * 6]),
    )
    first, second, _ = ranker.embed_users(histories).vectors
    assert first == pytest.approx(second, abs=1e-6)
    torch.nn.init.ones_(task.model.user.recency.power)
    first, second, _ = ranker.embed_users(histories).vectors
    assert first != pytest.approx(second, abs=1e-4)
    assert first == pytest.approx(ranker.embed_users(Ragged.of([[1, 2, 3]])).vectors[0], abs=1e-6)


@given(LOGS, st.integers(-60 * HOUR, 60 * HOUR))
def test_faded_clicks_are_those_of_a_loop(log, now):
    faded, running = np.zeros(5), np.zeros(5)
    for time, shown in log:
        period_end = time // 600 * 600 + 600
        for row in (row for row, clicked in shown.items() if clicked and row >= 0):
            if period_end <= now:
                faded[row] += 0.5 ** ((now - period_end) / (6 * HOUR))
            else:
                running[row] += 1

    activity, rows, times = activity_of(log), np.arange(5), np.array([now])
    np.testing.assert_allclose(activity.faded_clicks(rows, times), faded)
    np.testing.assert_allclose(activity.running_clicks(rows, times), running)


def test_the_whole_catalogues_fast_path_scores_as_a_list_of_it_does():
    task, rows = nrms_toy(**SIGNALS)
    for weight in task.model.signals.values():
        torch.nn.init.normal_(weight)
    ranker = Ranker(task.model.eval(), task.encoder, task.snapshot)
    ranker.observe(Activity.none())
    histories, times = rows.lists["history"], np.full(len(rows), 6 * HOUR)
    users = ranker.embed_users(histories)
    assert users.cold.any()

    fast = np.concatenate([each.scores for each in ranker.score(users, Candidates(ranker.articles, times))])
    assert fast == pytest.approx(
        scores_of(ranker, histories, Ragged.of([range(20)] * len(rows)), times).values, abs=1e-5
    )
