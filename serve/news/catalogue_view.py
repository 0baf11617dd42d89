"""The catalogue as one version of the model sees it."""

import threading
from collections.abc import Sequence

import numpy as np

from modeling.nrms.catalogue import Article, with_rows
from modeling.nrms.feed.ranker import FeedRanker
from modeling.nrms.ranker import Ranker
from serve.db.records import CatalogueEntry

_RETRACTED = -np.inf  # A retracted article is one that closed before all time.


class CatalogueView:
    """A ranker's articles, with the times between which each may be shown.

    A server holds `lock` while it reads or changes the ranker. Encoding and SQL happen outside that lock, so an answer
    waits only while arrays change.
    """

    def __init__(self, ranker: Ranker, feed: FeedRanker | None, by_dates: bool) -> None:
        """Starts with the ranker's articles. Without `by_dates` all are live, as in bundles of formats 1 and 2."""
        self.ranker = ranker
        self.feed = feed
        self.lock = threading.Lock()
        self.revision = 0  # This is the last write to the database that this view has seen.
        self._opens = np.full(len(ranker.catalogue), -np.inf)
        self._closes = np.full(len(ranker.catalogue), np.inf)
        if by_dates:
            self._date(np.arange(len(ranker.catalogue)), list(map(CatalogueEntry, ranker.catalogue.articles)))

    def update(self, entries: Sequence[CatalogueEntry]) -> None:
        rows = self.ranker.put([entry.article for entry in entries])
        self._date(rows, entries)
        if self.feed:
            self.feed.put(rows)

    def _date(self, rows: np.ndarray, entries: Sequence[CatalogueEntry]) -> None:
        opens = [-np.inf if entry.article.published is None else entry.article.published for entry in entries]
        self._opens = with_rows(self._opens, rows, opens)
        self._closes = with_rows(self._closes, rows, [_closing_time(entry) for entry in entries])

    def is_live(self, now: float) -> np.ndarray:
        """Tells, for each row, whether the article may be shown at this time."""
        return (self._opens <= now) & (now < self._closes)

    def is_retracted(self, row: int) -> bool:
        return self._closes[row] == _RETRACTED

    def find(self, article_id: str) -> Article | None:
        """Looks an article up, and takes the lock to do so."""
        with self.lock:
            return self.ranker.catalogue.find(article_id)


def _closing_time(entry: CatalogueEntry) -> float:
    if entry.retracted:
        return _RETRACTED
    return np.inf if entry.article.expires is None else entry.article.expires
