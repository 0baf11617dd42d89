"""The catalogue as it stands now: what may be recommended, and how each article is doing."""

from collections.abc import Sequence

import numpy as np

from modeling.nrms.activity import CLICKS, PERIOD_S, Activity, period_of
from modeling.nrms.catalogue import UNKNOWN, with_rows
from modeling.nrms.ranker import Ranker
from serve.db.records import CatalogueEntry

_HALF_LIFE_S = 6 * 3600
_TRAINING_CLICKS_WORTH = 1e-3  # at most, in live clicks: they only order what has none


class CatalogueView:
    def __init__(self, ranker: Ranker) -> None:
        self._ranker, self._trained_activity = ranker, ranker.activity
        self._opens, self._closes = (np.full(len(ranker.catalogue), end) for end in (-np.inf, np.inf))
        self._latest_clicks: Activity | None = None  # None without a server
        self._momentum, self._momentum_at = np.zeros(0, np.float32), -np.inf
        self._trending: np.ndarray | None = None

    def update(self, entries: Sequence[CatalogueEntry]) -> None:
        rows = self._ranker.put([each.article for each in entries])
        opens = [-np.inf if each.article.published is None else each.article.published for each in entries]
        closes = [-np.inf if each.retracted else np.inf if each.expires is None else each.expires for each in entries]
        self._opens, self._closes = with_rows(self._opens, rows, opens), with_rows(self._closes, rows, closes)
        if self._momentum_at > -np.inf:
            self._momentum = with_rows(self._momentum, rows, self._momentum_of(rows))
        self._trending = None

    def observe(self, activity: Activity) -> None:
        self._ranker.activity = self._trained_activity.followed_by(activity)
        self._momentum_at = -np.inf
        self.observe_clicks(Activity.none())

    def observe_clicks(self, clicks: Activity) -> None:
        """All those since `observe`."""
        self._latest_clicks, self._trending = clicks, None

    def is_open(self, now: float) -> np.ndarray:
        return (self._opens <= now) & (now < self._closes)

    def entry(self, row: int) -> CatalogueEntry:
        """Of an article that is not retracted."""
        return CatalogueEntry(
            self._ranker.catalogue[row], None if self._closes[row] == np.inf else float(self._closes[row])
        )

    def is_retracted(self, row: int) -> bool:
        return self._closes[row] == -np.inf

    def context_score(self, now: float) -> np.ndarray:
        if period_of(now) * PERIOD_S != self._momentum_at:
            self._momentum_at = float(period_of(now) * PERIOD_S)
            self._momentum = self._momentum_of(np.arange(len(self._opens)))
        return self._momentum

    def _momentum_of(self, rows: np.ndarray) -> np.ndarray:
        return self._ranker.context_score(rows, self._ranker.published[rows], np.array([self._momentum_at]))

    def popularity(self, now: float) -> np.ndarray:
        """Clicks, each fading with its age. Being published counts as one."""
        ranker = self._ranker
        if self._latest_clicks is None:
            return ranker.popularity
        if self._trending is None:
            scores = ranker.popularity * (_TRAINING_CLICKS_WORTH / ranker.popularity.max(initial=1))
            scores = scores + np.nan_to_num(_faded(now - ranker.published))
            for activity in (ranker.activity, self._latest_clicks):
                clicked = activity.keep((activity.counts[:, CLICKS] > 0) & (activity.rows != UNKNOWN))
                ends = (clicked.periods + 1) * PERIOD_S
                np.add.at(scores, clicked.rows, clicked.counts[:, CLICKS] * _faded(now - ends))
            self._trending = scores
        return self._trending


def _faded(seconds: np.ndarray) -> np.ndarray:
    return np.exp2(-np.maximum(seconds, 0) / _HALF_LIFE_S)
