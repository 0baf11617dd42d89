"""Compares the feed's incremental counts, indexes and fitting with slow, obvious twins."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from modeling.nrms.feed import counts as counts_module
from modeling.nrms.feed.co_reads import CoReads
from modeling.nrms.feed.counts import FadingCounts
from modeling.nrms.feed.events import Events, event_array, pairs_of
from modeling.nrms.feed.fitting import Example, fit
from modeling.nrms.feed.indexes import NearestIndex, NewestIndex
from modeling.nrms.feed.model import FeedModel
from modeling.nrms.feed.state import LONG, SHORT, FeedState
from modeling.nrms.texts import TextVectors, unit
from modeling.rows import Ragged

HALF_LIVES = [1.0, 700.0]
EVENTS = st.lists(st.tuples(st.floats(0, 2000), st.integers(0, 7), st.floats(0.1, 5)), min_size=1, max_size=6)


@given(st.lists(EVENTS, min_size=1, max_size=6), st.lists(st.booleans(), min_size=8, max_size=8))
def test_fading_counts_are_sums_of_faded_events_in_any_order(batches, allowed):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(counts_module, "_LEADERS", 3)
        counts, heard = FadingCounts(HALF_LIVES, 8), []
        for batch in batches:
            counts.add(*map(np.array, zip(*batch, strict=True)))
            heard += batch

            now = max(time for time, _, _ in heard) + 3
            expected = np.zeros((8, 2))
            for time, row, weight in heard:
                expected[row] += [weight * 2 ** ((time - now) / half_life) for half_life in HALF_LIVES]
            assert counts.at(np.arange(8), now) == pytest.approx(expected)
            assert counts.totals(now) == pytest.approx(expected.sum(0))
            highest = sorted(expected[np.array(allowed) & (expected[:, 1] > 0), 1], reverse=True)[:3]
            assert expected[counts.highest(1, 3, np.array(allowed)), 1] == pytest.approx(highest)


def clicks(times, rows):
    return Events(clicks=event_array(np.array(times, float), np.array(rows)))


def test_the_clock_stops_in_a_long_silence_and_live_clicks_then_take_over():
    state, years = FeedState(3600, 2), 10**8
    state.add(clicks([0] * 8, [0] * 8))
    assert state.clicks.at(np.array([0]), state.clock(years))[0, LONG] == pytest.approx(4)

    state.add(clicks([years], [1]))
    old, new = state.clicks.at(np.arange(2), state.clock(years + 3600))
    assert new[SHORT] == pytest.approx(0.5)
    assert old[SHORT] < 0.001


def test_the_feeds_own_showings_are_no_evidence():
    state, shown = FeedState(3600, 2), event_array(np.zeros(1), np.array([0]), 50)
    state.add(Events(showings=shown))
    assert state.knows_showings(0)
    state.add(Events(own_showings=event_array(np.zeros(1), np.array([1]), 500)))
    assert not state.knows_showings(0)
    assert state.showings.at(np.array([1]), 0).sum() == 0


def test_articles_that_were_read_together_lead_to_each_other():
    pairs = pairs_of(np.array([0.0, 10]), np.array([3, 4]), Ragged.of([[1, -1, 2], [1]]))
    co_reads = CoReads()
    co_reads.add(pairs["time"], pairs)

    together = co_reads.of(np.array([1]), np.array([10.0]), now=10)
    assert together.rows.tolist() == [3, 4]
    assert together.strengths[:, 0] == pytest.approx(np.array([0.5 / 3**0.5, 1]) / 2**0.5)
    assert co_reads.of(np.array([3]), np.array([10.0]), now=10).rows.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("newer", "expected"), [([2, 9], [1, 2.5, 3, 9]), ([2, 2.1, 2.2, 9], [1, 2, 2.1, 2.2, 9]), ([], [1, 2.5, 3])]
)
def test_where_two_records_overlap_only_the_fuller_one_counts(newer, expected):
    merged = clicks([1, 2.5, 3], [0] * 3).merged_with(clicks(newer, [0] * len(newer)), end=3)
    assert merged.clicks["time"].tolist() == expected


def test_stored_events_are_whole_and_no_showing_is_known_early(tmp_path):
    events = Events(showings=event_array(np.array([2e9 + 0.25, 2e9 + 7, 2e9 + 900]), np.array([5, 5, 5]))).condensed()
    events.save(tmp_path / "events")
    assert Events.load(tmp_path / "events").showings[["time", "weight"]].tolist() == [(2e9 + 7, 2), (2e9 + 900, 1)]


class Table(SimpleNamespace):
    """Holds just what the indexes read of a table of articles."""

    def __len__(self):
        return len(self.tiebreaks)

    def vectors(self, rows):
        return self.texts.take(self.slots[rows])


def test_the_newest_index_follows_changed_dates_and_looks_past_what_is_filtered_out():
    chance = np.random.default_rng(0)
    articles = Table(published=chance.random(500), tiebreaks=np.arange(500))
    articles.published[:100] = np.nan
    index = NewestIndex(articles)
    articles.published[[0, 200]] = 2, -1
    index.put(np.array([200, 0]))

    allowed = np.arange(500) % 40 == 0
    dated = [row for row in np.argsort(-articles.published) if allowed[row] and row not in (40, 80)]
    assert index.search(20, allowed).tolist() == [*dated, 40, 80]
    assert index.search(3, allowed).tolist() == dated[:3]
    assert index.search(20, allowed, since=1.5).tolist() == [0]


def test_the_nearest_index_finds_what_a_full_search_would_and_follows_edits():
    chance = np.random.default_rng(0)
    topics = chance.standard_normal((40, 16))
    table = unit(topics[chance.integers(0, 40, 20_000)] + chance.standard_normal((20_000, 16)) / 2).astype(np.float32)
    texts = TextVectors(SimpleNamespace(size=16))
    slots = texts.add(list(map(str, range(20_000))), table)
    articles = Table(texts=texts, slots=slots, tiebreaks=chance.permutation(20_000))
    index, everything = NearestIndex(articles), np.ones(20_000, bool)

    found = [np.isin(np.argsort(-table @ each)[:20], index.search(each, 20, everything)).mean() for each in table[:30]]
    assert np.mean(found) > 0.97
    few = np.arange(20_000) < 50
    assert index.search(table[99], 5, few).tolist() == np.argsort(-table[:50] @ table[99])[:5].tolist()

    table[7] = -table[7]
    slots[7:8] = texts.add(["edited"], table[7:8])
    index.put(np.array([7]))
    assert index.search(table[7], 20_000, everything).tolist().count(7) == 1
    assert index.search(table[7], 1, everything).tolist() == [7]


def planted_examples(count, weights, held_out, seed):
    chance = np.random.default_rng(seed)
    for _ in range(count):
        features = chance.standard_normal((30, len(weights))).astype(np.float32)
        clicked = np.arange(30) == np.argmax(features @ list(weights.values()) + chance.gumbel(size=30))
        yield Example(tuple(weights), features, clicked, np.zeros(30, bool), held_out)


def test_fitting_finds_planted_weights_and_trusts_nrms_only_as_far_as_held_out_clicks_do():
    true = {"clicks.short": 1.5, "age.log": -1.0, "nrms": 0.5}
    overfitted = planted_examples(800, true | {"nrms": 0.9}, held_out=False, seed=0)
    model = fit(FeedModel(1, {}), [*overfitted, *planted_examples(800, true, held_out=True, seed=1)])
    assert model.weights == pytest.approx(true, abs=0.2)
    assert model.weights_with_showings is None


def test_a_few_examples_move_the_weights_only_a_little_and_none_not_at_all():
    start = FeedModel(1, {"clicks.short": 1.0, "nrms": 0.0})
    assert fit(start, []) == start
    moved = fit(start, list(planted_examples(1, {"clicks.short": -5.0, "nrms": 0}, held_out=False, seed=0)))
    assert 0 < moved.weights["clicks.short"] < 1
