"""Scores the feed: how often the ten articles that a server would have shown hold what the reader then clicked."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from modeling.nrms.feed.counts import FadingCounts
from modeling.nrms.feed.events import Events
from modeling.nrms.feed.features import Reader
from modeling.nrms.feed.indexes import NearestIndex
from modeling.nrms.feed.model import FeedModel
from modeling.nrms.texts import unit
from modeling.rows import Ragged
from serve.news.rerank import best
from workflows.news.evaluation.grouped_sums import GroupedSums, units
from workflows.news.feed.most_read import PLACES, best_half_life, ndcg
from workflows.news.feed.replay import Moment, Replay
from workflows.news.readers.impressions import FEED
from workflows.terminal import tracked

METRICS = ("hit_at_10", "ndcg_at_10")
MODEL = "model"

_WITHOUT_HISTORY = "without_history"
_SAMPLES = 5


def score_feeds(replay: Replay) -> GroupedSums:
    """Scores the model alone, on the visits that can compare two models.

    Where a feed chose the list, readers could click only on its choices, so the model that served it would always win.
    """
    visits = replay.timeline.scorable
    visits = visits[(replay.timeline.visits["origin"].gather(visits) != FEED).to_numpy()]
    if not len(visits):
        return GroupedSums(METRICS)
    return _sums(
        replay, visits, [replay.feed(each) for each in tracked(replay.moments(visits), "Replaying", len(visits))]
    )


def most_read_half_life(replay: Replay) -> float:
    """Gives the half-life that training chose. For a model without one it is the best on this very log."""
    if stored := replay.recommender.stored_feed:
        return stored.model.half_life
    return best_half_life(
        replay.timeline, replay.timeline.scorable, len(replay.ranker.catalogue), FeedModel.untrained().half_life
    )


def evaluate_feed(replay: Replay, half_life: float) -> dict[str, Any] | None:
    """Scores the model beside the lists that a site could show instead. Returns None if no visit has a click."""
    visits = replay.timeline.scorable
    if not len(visits):
        return None

    others = _Baselines(replay, half_life)
    nobody = Reader(np.zeros(0, np.int64), replay.ranker.embed_users(Ragged.of([[]])))
    feeds: dict[str, list[np.ndarray]] = defaultdict(list)
    ages: dict[str, list[np.ndarray]] = defaultdict(list)
    ever_live = np.zeros(len(replay.ranker.catalogue), bool)
    for moment in tracked(replay.moments(visits, others.hear), "Replaying", len(visits)):
        lists = {MODEL: replay.feed(moment), **others.feeds(moment), _WITHOUT_HISTORY: replay.feed(moment, nobody)}
        for name, rows in lists.items():
            feeds[name].append(rows)
            ages[name].append(moment.now - others.appeared[rows])
        ever_live |= moment.is_live

    scores = {name: _sums(replay, visits, each) for name, each in feeds.items()}
    model = scores[MODEL]
    return {
        "metrics": model.means(),
        "baselines": {name: each.means() for name, each in scores.items() if name != MODEL},
        "intervals": {name: each.intervals() for name, each in scores.items()},
        "lead": {name: (model - each).intervals()["hit_at_10"] for name, each in scores.items() if name != MODEL},
        "history_adds": (model - scores[_WITHOUT_HISTORY]).means(),
        "median_age_hours": {name: _median_hours(np.concatenate(each)) for name, each in ages.items()},
        "coverage": {
            name: len(np.unique(np.concatenate(each))) / max(int(ever_live.sum()), 1) for name, each in feeds.items()
        },
        "feeds": len(visits),
        "most_read_half_life_hours": half_life / 3600,
        "samples": [_sample(replay, visits[at], feeds[MODEL][at]) for at in _spread(len(visits))],
    }


def feed_warnings(feed: dict[str, Any] | None) -> list[str]:
    if not feed or feed["lead"]["most_read"][1] >= 0:
        return []
    own, theirs = feed["metrics"]["hit_at_10"], feed["baselines"]["most_read"]["hit_at_10"]
    return [
        f"The feed holds the clicked article {own:.1%} of the time, which is clearly below most read at {theirs:.1%}. "
        "Train on newer or more clicks, with feed.enabled on."
    ]


class _Baselines:
    """Most read, newest first and similarity. Like the feed, they know every earlier click and skip what was read."""

    def __init__(self, replay: Replay, half_life: float) -> None:
        self._articles = articles = replay.ranker.articles
        self._history_clicks = replay.ranker.model.config.history_clicks
        self._clicks = FadingCounts([half_life], len(articles))
        feed = replay.recommender.view.feed
        self._nearest = feed.nearest if feed else NearestIndex(articles)
        self.appeared = articles.published.copy()  # An article without a date appeared when the log first had it.
        self.hear(replay.earlier)

    def hear(self, events: Events) -> None:
        self._clicks.add(events.clicks["time"], events.clicks["row"], events.clicks["weight"])
        for each in (events.clicks, events.showings):
            undated = each[np.isnan(self._articles.published[each["row"]])]
            np.fmin.at(self.appeared, undated["row"], undated["time"])

    def feeds(self, moment: Moment) -> dict[str, np.ndarray]:
        history = moment.reader.history
        allowed = moment.is_live.copy()
        allowed[history] = False
        dated = np.flatnonzero(allowed & ~np.isnan(self.appeared))

        most_read = self._clicks.highest(0, PLACES, allowed)
        similar = most_read  # A reader without a history gets this list instead.
        if len(history):
            taste = unit(self._articles.vectors(history[-self._history_clicks :])).mean(0)
            similar = self._nearest.search(taste, PLACES, allowed)
        newest = dated[best(self.appeared[dated], self._articles.tiebreaks[dated], PLACES)]
        return {"most_read": most_read, "newest": newest, "similarity": similar}


def _sums(replay: Replay, visits: np.ndarray, feeds: Sequence[np.ndarray]) -> GroupedSums:
    timeline = replay.timeline
    gains = np.array([ndcg(feed, timeline.clicked[visit]) for visit, feed in zip(visits, feeds, strict=True)])
    sums = GroupedSums(METRICS)
    sums.add(units(timeline.visits["user"].gather(visits), visits), np.column_stack([gains > 0, gains]))
    return sums


def _median_hours(ages: np.ndarray) -> float | None:
    """Gives the median of the known ages, or None if most are unknown."""
    known = ages[~np.isnan(ages)]
    return float(np.median(known)) / 3600 if 2 * len(known) > len(ages) else None


def _spread(count: int) -> list[int]:
    return np.linspace(0, count - 1, min(_SAMPLES, count), dtype=int).tolist()


def _sample(replay: Replay, visit: int, feed: np.ndarray) -> dict[str, list[str]]:
    titles = replay.ranker.catalogue.titles
    lists = {
        "read_last": replay.timeline.histories[visit][-5:],
        "feed": feed,
        "clicked": replay.timeline.clicked[visit],
    }
    return {name: [titles[row] for row in rows.tolist() if row >= 0] for name, rows in lists.items()}
