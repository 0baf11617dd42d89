"""The list that the feed has to beat: most read, by clicks that fade at the half-life which suits the site best."""

import numpy as np

from modeling.nrms.feed.counts import FadingCounts
from workflows.news.feed.timeline import Timeline

PLACES = 10

_HALF_LIVES = 3600 * np.array([1 / 4, 1 / 2, 1, 2, 3, 6, 12, *(24 * 2 ** np.arange(8))])
_VISITS_TRIED = 2000
_FEWEST_VISITS = 50


def ndcg(feed: np.ndarray, clicked: np.ndarray) -> float:
    """Scores a feed against the rows that were clicked. It is above 0 if the feed holds any of them."""
    gains = 1 / np.log2(np.arange(PLACES) + 2)
    wanted = set(clicked.tolist())
    found = [place for place, row in enumerate(feed[:PLACES].tolist()) if row in wanted]
    return float(gains[found].sum() / gains[: len(wanted)].sum())


def best_half_life(timeline: Timeline, visits: np.ndarray, articles: int, default: float) -> float:
    """Finds the half-life, from 15 minutes to 128 days, at which most read has the best nDCG on these visits."""
    if len(visits) < _FEWEST_VISITS:
        return default
    counts = FadingCounts(_HALF_LIVES, articles)
    scores = np.zeros(len(_HALF_LIVES))
    tried = visits[:: 1 + len(visits) // _VISITS_TRIED]
    times = timeline.clicks["time"].copy()
    heard = 0
    for visit in tried.tolist():
        clicks = timeline.clicks[heard : times.searchsorted(timeline.times[visit])]
        heard += len(clicks)
        counts.add(clicks["time"], clicks["row"], clicks["weight"])
        unread = np.ones(articles, bool)
        unread[timeline.histories[visit]] = False
        scores += [ndcg(counts.highest(each, PLACES, unread), timeline.clicked[visit]) for each in range(len(scores))]
    return float(_HALF_LIVES[scores.argmax()]) if scores.any() else default
