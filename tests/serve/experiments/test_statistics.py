import numpy as np
import pytest

from benchmarks.experiments import first_winner, looks
from serve.experiments.design import Arm, Experiment
from serve.experiments.results import judge
from serve.experiments.statistics import Comparison, Rate, sizes_mismatch, winner

TWO_ARMS = Experiment("test", (Arm("a", "newest", 0.5), Arm("b", "most-read", 0.5)), started=1)


def rates_after(readers, lifts, seed=0):
    *_, last = looks(seed, readers, lifts)
    return [Rate.of(*each) for each in last]


@pytest.mark.parametrize(("lifts", "shares"), [((0, 0), None), ((0, 0), (0.9, 0.1)), ((0, 0, 0), None)])
def test_equal_arms_seldom_get_a_winner_however_often_one_looks(lifts, shares):
    assert sum(bool(first_winner(seed, 5000, lifts, shares)) for seed in range(100)) <= 5


def test_a_true_lift_is_found():
    assert [first_winner(seed, 40_000, (0, 0.2))[0] for seed in range(20)] == [1] * 20


def test_with_a_fixed_horizon_the_figures_are_those_of_tea_tasting():
    """The expected figures are what tea-tasting 1.14's RatioOfMeans gives for the same readers."""
    control, arm = rates_after(20_000, (0, 0.2))
    assert (arm.value - control.value) / (arm.variance + control.variance) ** 0.5 == pytest.approx(5.88137, abs=1e-5)
    assert Comparison(arm, control).lift == pytest.approx(0.23491, abs=1e-5)
    assert Comparison(arm, control).interval_at(1.96) == pytest.approx((0.1529, 0.3227), abs=1e-3)


def test_one_keen_reader_does_not_win_it():
    clicks = np.tile([0, 1], 200)
    keen = Rate.of(np.append(np.ones(400), 1000), np.append(clicks, 1500))
    assert keen.value > 1.2
    assert winner([Rate.of(np.ones(400), clicks), keen]) is None


def test_a_small_arm_that_has_met_no_keen_reader_yet_does_not_lose():
    large = Rate.of(np.ones(9000), np.tile([30] + [1] * 20 + [0] * 79, 90))
    small = Rate.of(np.ones(200), np.tile([1] * 20 + [0] * 80, 2))
    assert winner([large, small]) is None
    assert Comparison(small, large).interval[1] > 0


def test_an_arm_without_clicks_loses_only_once_it_is_large_enough():
    control = Rate.of(np.ones(1000), np.tile([1] + [0] * 9, 100))
    assert [winner([control, Rate.of(np.ones(size), np.zeros(size))]) for size in (50, 400)] == [None, 0]


def test_two_arms_that_both_beat_the_control_have_no_winner():
    control, arm = rates_after(20_000, (0, 0.5))
    assert (winner([control, arm]), winner([control, arm, arm])) == (1, None)


def test_the_traffic_that_is_asked_for_is_about_what_it_takes():
    *_, counts = looks(0, 2000, (0, 0.2))
    asked = judge(TWO_ARMS, [Rate.of(*each) for each in counts])
    growth = 1 + asked.more_users_needed / 2000

    def winner_with(factor):
        grown = ([np.resize(column, int(len(column) * factor)) for column in each] for each in counts)
        return winner([Rate.of(*each) for each in grown])

    assert (asked.winner, winner_with(0.7 * growth), winner_with(1.3 * growth)) == (None, None, 1)


def test_arms_of_the_wrong_sizes_get_no_winner():
    control, arm = rates_after(10_000, (0, 1))[0], rates_after(8000, (0, 1))[1]
    results = judge(TWO_ARMS, [control, arm])
    assert (winner([control, arm]), results.winner, results.sizes_mismatch) == (1, None, True)
    assert not sizes_mismatch([9050, 950], [0.9, 0.1])


@pytest.mark.parametrize("counts", [([], []), ([1], [0]), ([1], [1]), ([1] * 50, [0] * 50), ([2] * 50, [2] * 50)])
@pytest.mark.parametrize("others", [([], []), ([1], [1]), ([1] * 50, [1] * 50)])
def test_little_or_uniform_data_gets_a_verdict_and_no_winner(counts, others):
    results = judge(TWO_ARMS, [Rate.of(*map(np.array, each)) for each in (counts, others)])
    assert (results.winner, results.verdict[:3] in ("No ", "The")) == (None, True)
