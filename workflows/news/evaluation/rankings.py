"""Computes MIND's metrics for a recommender and for baselines, with intervals, slices and variety."""

from collections import defaultdict
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from modeling.nrms.activity import Activity
from modeling.nrms.catalogue import UNKNOWN
from modeling.nrms.metrics import MetricAccumulator, metrics_of_ranks
from modeling.nrms.ranker import Ranker
from modeling.rows import Ragged, Rows
from serve.news.recommender import Recommender
from serve.predictors import Predictor
from workflows.errors import InputError
from workflows.news.evaluation.baselines import Baselines, Past
from workflows.news.evaluation.feeds import evaluate_feed, feed_warnings, most_read_half_life
from workflows.news.evaluation.grouped_sums import GroupedSums, units
from workflows.news.evaluation.labelled_log import LabelledLog
from workflows.news.evaluation.variety import Variety
from workflows.news.readers.impressions import activity_in, impression_rows
from workflows.news.replay import rank_impressions
from workflows.stages.scores import SAMPLES, Evaluation

_MODEL = "model"
_KNOW_CLICKS = ("most_read", "newest")  # These baselines read earlier rows' labels, which the model here does not.
_HISTORIES = {
    "cold_readers": (0, 0),
    "history_1_to_5": (1, 5),
    "history_6_to_20": (6, 20),
    "history_over_20": (21, np.inf),
}


def evaluate_rankings(model: Predictor, log: LabelledLog, most_feeds: int) -> Evaluation:
    """Scores the order of each impression's own list, and the feed of up to about `most_feeds` of them.

    No label reaches the scores in `metrics`, so they are those of `predict` on a copy of the log without labels.
    """
    assert isinstance(model, Recommender)
    ranker, informed = _rankers(model, log)
    replay = log.replay(model, most_feeds)
    half_life = most_read_half_life(replay)

    board = _Scoreboard(ranker, informed, Baselines(ranker, Past(replay, half_life)))
    for impressions in log.tables():
        board.add(impressions)
    if not len(board.scores[_MODEL]):
        raise InputError(f"No impression of {log.label} has both a click and a non-click. Give data that does.")

    lists = board.evaluation()
    feed = evaluate_feed(replay, half_life)
    return replace(lists, feed=feed, warnings=feed_warnings(feed) + lists.warnings)


def score_lists(model: Recommender, log: LabelledLog) -> GroupedSums:
    """Scores the model alone."""
    ranker, _ = _rankers(model, log)
    sums = GroupedSums()
    for impressions in log.tables():
        rows = impression_rows(impressions, ranker.catalogue)
        history, shown, labels = (rows.lists[name] for name in ("history", "candidates", "labels"))
        ranks = rank_impressions(ranker, history, shown, rows.numbers["time"])
        sums.add(
            units(impressions["user"], rows.numbers["row"])[_scorable(labels)], metrics_of_ranks(ranks, labels.values)
        )
    return sums


def _rankers(model: Recommender, log: LabelledLog) -> tuple[Ranker, Ranker | None]:
    """Makes a ranker that knows what the log showed and, if the model uses click rates, one that knows its clicks."""
    ranker = model.ranker_with(log.articles)
    config = ranker.model.config
    logged = Activity.none()
    if config.counts_activity:
        logged = Activity.total(
            activity_in(ranker.catalogue, table, config, with_clicks=True) for table in log.tables()
        )
    ranker.observe(logged.without_clicks())
    if not config.click_rate:
        return ranker, None
    informed = copy(ranker)
    informed.observe(logged)
    return ranker, informed


def _scorable(labels: Ragged) -> np.ndarray:
    clicks = labels.keep(labels.values == 1).lengths
    return (clicks > 0) & (clicks < labels.lengths)


class _Scoreboard:
    """Accumulates the scores of the model and the baselines, one table of impressions at a time."""

    def __init__(self, ranker: Ranker, informed: Ranker | None, baselines: Baselines) -> None:
        """Starts with no scores. The `informed` ranker, if any, also knows the clicks of earlier impressions."""
        self._ranker = ranker
        self._informed = informed
        self._baselines = baselines
        self.scores: dict[str, GroupedSums] = defaultdict(GroupedSums)
        self._slices: dict[str, GroupedSums] = defaultdict(GroupedSums)
        self._variety: dict[str, Variety] = defaultdict(lambda: Variety(ranker))
        self._with_live_clicks = MetricAccumulator()
        self._samples: list[dict[str, Any]] = []
        self._unknown = self._left_out = 0

    def add(self, impressions: pl.DataFrame) -> None:
        rows = impression_rows(impressions, self._ranker.catalogue)
        history, shown, labels = (rows.lists[name] for name in ("history", "candidates", "labels"))
        scorable = _scorable(labels)
        readers = units(impressions["user"], rows.numbers["row"])[scorable]

        ranks = {
            _MODEL: rank_impressions(self._ranker, history, shown, rows.numbers["time"]),
            **self._baselines.ranks(rows),
        }
        values = {name: metrics_of_ranks(each, labels.values) for name, each in ranks.items()}
        for name, each in ranks.items():
            self.scores[name].add(readers, values[name])
            self._variety[name].add(shown, each)
        for name, within in self._slices_of(rows).items():
            self._slices[name].add(readers[within[scorable]], values[_MODEL][within[scorable]])
        if self._informed:
            informed_ranks = rank_impressions(self._informed, history, shown, rows.numbers["time"])
            self._with_live_clicks.add(informed_ranks, labels.values)

        self._unknown += int((shown.values == UNKNOWN).sum())
        self._left_out += int((~scorable).sum())
        for at in range(min(SAMPLES - len(self._samples), len(rows))):
            self._samples.append(self._sample(rows, ranks[_MODEL], at))

    def _slices_of(self, rows: Rows) -> dict[str, np.ndarray]:
        """Returns a mask of the impressions for each slice: by length of history, and by what was clicked."""
        history, shown, labels = (rows.lists[name] for name in ("history", "candidates", "labels"))
        read = history.keep(history.values != UNKNOWN).lengths
        seen_in_training = (shown.values != UNKNOWN) & (self._ranker.articles.training_clicks[shown.values] > 0)
        known = shown.keep((labels.values == 1) & seen_in_training).lengths > 0
        by_history = {name: (fewest <= read) & (read <= most) for name, (fewest, most) in _HISTORIES.items()}
        return by_history | {"new_articles": ~known, "known_articles": known}

    def _sample(self, rows: Rows, ranks: Ragged, at: int) -> dict[str, Any]:
        def titles(articles: np.ndarray) -> list[str]:
            return [self._ranker.catalogue.titles[row] for row in articles if row != UNKNOWN]

        history, shown, labels = (rows.lists[name][at] for name in ("history", "candidates", "labels"))
        return {
            "read_last": titles(history)[-5:],
            "ranked_first": titles(shown[np.argsort(ranks[at])])[:5],
            "clicked": titles(shown[labels == 1]),
        }

    def evaluation(self) -> Evaluation:
        model = self.scores[_MODEL]
        baselines = {name: each for name, each in self.scores.items() if name != _MODEL}
        leads = {name: (model - each).intervals()["auc"] for name, each in baselines.items()}
        details: dict[str, Any] = {"impressions": len(model), "left_out": self._left_out, "auc_lead": leads}
        if self._informed:
            details["with_live_clicks"] = self._with_live_clicks.means()

        return Evaluation(
            model.means(),
            {name: each.means() for name, each in baselines.items()},
            details,
            self._samples,
            self._warnings(leads),
            intervals={name: each.intervals() for name, each in self.scores.items()},
            slices={
                name: {"impressions": len(each), "metrics": each.means(), "intervals": each.intervals()}
                for name, each in self._slices.items()
                if len(each)
            },
            variety={name: each.summary() for name, each in self._variety.items()},
        )

    def _warnings(self, leads: dict[str, list[float]]) -> list[str]:
        warnings = []
        if self._unknown:
            warnings.append(f"{self._unknown:,} candidates have no article, and were ranked last.")

        auc = self.scores[_MODEL].means()["auc"]
        low, high = self.scores[_MODEL].intervals()["auc"]
        if self._ranker.model.config.encoder:
            remedy = "Train on more clicks."
        else:
            remedy = "Train on more clicks, or give --preset pretrained."
        if low <= 0.5:
            warnings.append(f"AUC is {auc:.3f} ({low:.3f} to {high:.3f}), which is no better than chance. {remedy}")
        elif better := [name for name, (_, most) in leads.items() if most < 0 and name not in _KNOW_CLICKS]:
            warnings.append(f"AUC is {auc:.3f}, which is clearly below the baseline {better[0]}. {remedy}")
        return warnings
