"""Computes MIND's metrics for a recommender and for baselines, with intervals, slices and variety."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from typing import Any

import numpy as np
import polars as pl

from modeling.nrms.activity import Activity
from modeling.nrms.catalogue import UNKNOWN, Article, tiebreaks
from modeling.nrms.metrics import MetricAccumulator, metrics_of_ranks
from modeling.nrms.ranker import Ranker
from modeling.rows import Ragged, Rows
from modeling.seeded import seeded_hash
from serve.news.recommender import Recommender
from serve.predictors import Predictor
from workflows.errors import InputError
from workflows.news.evaluation.baselines import Baselines
from workflows.news.evaluation.grouped_sums import GroupedSums
from workflows.news.evaluation.variety import Variety
from workflows.news.readers.impressions import impression_rows
from workflows.news.replay import activity_in, rank_impressions
from workflows.stages.scores import SAMPLES, Evaluation

_MODEL = "model"
_FEWEST_READERS = 30
_HISTORIES = {
    "cold_readers": (0, 0),
    "history_1_to_5": (1, 5),
    "history_6_to_20": (6, 20),
    "history_over_20": (21, np.inf),
}


def evaluate_rankings(
    predictor: Predictor, tables: Callable[[], Iterable[pl.DataFrame]], articles: Sequence[Article], source: str
) -> Evaluation:
    """Scores the impressions that `tables` gives each time it is called.

    No label reaches the scores in `metrics`, so they are those of `predict` on a copy of the log without labels.
    """
    assert isinstance(predictor, Recommender)
    ranker = predictor.ranker_with(articles)
    logged = Activity.none()
    if ranker.model.config.counts_activity:
        logged = Activity.total(activity_in(ranker.catalogue, table, with_clicks=True) for table in tables())
    ranker.observe(logged.without_clicks())

    informed = None
    if ranker.model.config.click_rate:
        informed = copy(ranker)
        informed.observe(logged)

    board = _Scoreboard(ranker, informed)
    for impressions in tables():
        board.add(impressions)
    if not len(board.scores[_MODEL]):
        raise InputError(f"No impression of {source} has both a click and a non-click. Give data that does.")
    return board.evaluation()


def _units(impressions: pl.DataFrame) -> np.ndarray:
    """Returns a hash for each impression by which the bootstrap groups it.

    The groups are readers, or single impressions where a log names too few readers.
    """
    if impressions["user"].n_unique() < _FEWEST_READERS:
        return seeded_hash(impressions["row"].to_numpy())
    return tiebreaks(impressions["user"])


class _Scoreboard:
    """Accumulates the scores of the model and the baselines, one table of impressions at a time."""

    def __init__(self, ranker: Ranker, informed: Ranker | None) -> None:
        """Starts with no scores. The `informed` ranker, if any, also knows the clicks of earlier impressions."""
        self._ranker = ranker
        self._informed = informed
        self._baselines = Baselines(ranker)
        self.scores: dict[str, GroupedSums] = defaultdict(GroupedSums)
        self._slices: dict[str, GroupedSums] = defaultdict(GroupedSums)
        self._variety: dict[str, Variety] = defaultdict(lambda: Variety(ranker))
        self._with_live_clicks = MetricAccumulator()
        self._samples: list[dict[str, Any]] = []
        self._unknown = self._left_out = 0

    def add(self, impressions: pl.DataFrame) -> None:
        rows = impression_rows(impressions, self._ranker.catalogue)
        history, shown, labels = (rows.lists[name] for name in ("history", "candidates", "labels"))
        clicks = labels.keep(labels.values == 1).lengths
        scorable = (clicks > 0) & (clicks < shown.lengths)
        readers = _units(impressions)[scorable]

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
        elif better := [name for name, (_, most) in leads.items() if most < 0]:
            warnings.append(f"AUC is {auc:.3f}, which is clearly below the baseline {better[0]}. {remedy}")
        return warnings
