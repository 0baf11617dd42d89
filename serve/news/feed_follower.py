"""Keeps a feed's counts in step with the clicks and showings that any replica has stored."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from modeling.nrms.activity import PERIOD_S, period_of
from modeling.nrms.catalogue import UNKNOWN
from modeling.nrms.feed.events import Events, event_array, pairs_of
from modeling.nrms.feed.state import FeedState
from modeling.rows import Ragged
from serve.db.click_stream import ClickStream, CountedClick
from serve.db.events import EventStore
from serve.news.catalogue_view import CatalogueView

_SHOWINGS_EVERY_S = 2
_MOST_UNKNOWN_ITEMS = 100_000


class FeedFollower:
    """Adds the database's events to those that a feed was trained with. One thread at a time may call `follow`."""

    def __init__(self, view: CatalogueView, trained: Events, store: EventStore) -> None:
        assert view.feed
        self._view = view
        self._feed = view.feed
        self._trained = trained
        self._store = store
        self._stream: ClickStream | None = None

    def follow(self, now: float) -> None:
        clicks = self._stream.read() if self._stream else []
        if not self._stream or any(click.time <= self._trained_until for click in clicks):
            self._restart(now)
            return

        self._add(self._events_of(clicks + self._no_longer_unknown()))
        if now - self._showings_read_at >= _SHOWINGS_EVERY_S:
            self._add(self._new_showings(now))

    def _add(self, events: Events) -> None:
        with self._view.lock:
            self._feed.state.grow(len(self._feed.articles))
            self._feed.state.add(events)

    def _restart(self, now: float) -> None:
        """Counts anew, at the start and whenever clicks arrive from a time that the bundle also tells of."""
        self._stream = None  # If the database fails below, the next call starts again.
        self._trained_until = min(self._trained.end, now)
        self._unknown: dict[str, list[CountedClick]] = defaultdict(list)
        self._articles_seen = len(self._feed.articles)
        self._showings_counted: dict[tuple[int, str], tuple[float, float]] = {}
        self._showings_read_at = 0.0

        stream = ClickStream(self._store.database, self._feed.config.event_weights)
        live = self._events_of(stream.read()).plus(self._new_showings(now))
        state = FeedState(self._feed.model.half_life, len(self._feed.articles))
        state.add(self._trained.merged_with(live, self._trained_until))
        with self._view.lock:
            state.grow(len(self._feed.articles))
            self._feed.state = state
        self._stream = stream

    def _rows(self, ids: Sequence[str]) -> np.ndarray:
        """Looks up rows without the lock, so it leaves out an article that is still being added."""
        known = len(self._feed.articles)
        rows = self._view.ranker.catalogue.rows(ids)
        return np.where(rows < known, rows, UNKNOWN)

    def _events_of(self, clicks: Sequence[CountedClick]) -> Events:
        """Converts clicks to events. Those on unknown articles wait until the articles are published."""
        rows = self._rows([click.item for click in clicks])
        for at in np.flatnonzero(rows == UNKNOWN).tolist():
            if len(self._unknown) < _MOST_UNKNOWN_ITEMS:
                self._unknown[clicks[at].item].append(clicks[at])

        times = np.array([click.time for click in clicks])
        earlier = Ragged.from_lengths(
            self._rows([read for click in clicks for read in click.earlier]),
            np.array([len(click.earlier) for click in clicks], np.int64),
        )
        weights = np.array([click.weight for click in clicks])
        return Events(clicks=event_array(times, rows, weights), pairs=pairs_of(times, rows, earlier))

    def _no_longer_unknown(self) -> list[CountedClick]:
        seen, self._articles_seen = self._articles_seen, len(self._feed.articles)
        added = self._view.ranker.catalogue.ids[seen : self._articles_seen]
        return [click for item in added for click in self._unknown.pop(item, [])]

    def _new_showings(self, now: float) -> Events:
        """Reads what the stored counts have gained: the showings of callers' candidates, and the feed's own."""
        first_period = int(period_of(self._showings_read_at)) - 1
        found = self._store.showings_from(first_period)
        before = np.array([self._showings_counted.get((each.period, each.item), (0, 0)) for each in found])
        self._showings_counted = {(each.period, each.item): (each.shown, each.listed) for each in found}
        self._showings_read_at = now

        shown, listed = (np.array([(each.shown, each.listed) for each in found]) - before).reshape(-1, 2).T
        rows = self._rows([each.item for each in found])
        times = np.minimum((np.array([each.period for each in found]) + 1) * PERIOD_S, now)
        theirs, own = (event_array(times[n > 0], rows[n > 0], n[n > 0]) for n in (listed, shown - listed))
        return Events(showings=theirs, own_showings=own)
