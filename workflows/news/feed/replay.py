"""Gives the visits of a log the feeds that a server would have given them."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from modeling.nrms.activity import Activity
from modeling.nrms.catalogue import Article, tiebreaks
from modeling.nrms.feed.events import Events
from modeling.nrms.feed.features import Reader
from modeling.seeded import seeded_hash
from serve.news.controls import FEED_ITEMS
from serve.news.recommender import Recommender
from serve.news.rules import Rules
from workflows.news.feed.playback import play, reader_of
from workflows.news.feed.timeline import Timeline
from workflows.news.readers.impressions import activity_in

Tables = Callable[[], Iterable[pl.DataFrame]]  # Each call gives a log's tables of impressions afresh.


class Moment(NamedTuple):
    """A visit, with its reader and the articles that were live at its time."""

    visit: int
    now: float
    reader: Reader
    is_live: np.ndarray


class Replay:
    """A model that hears a log's rows in time order. It keeps only those of its own events that came earlier."""

    def __init__(
        self,
        model: Recommender,
        tables: Tables,
        articles: Sequence[Article],
        hidden: Collection[str] = (),
        share: float = 1.0,
    ) -> None:
        """Sets up a replay in which the `hidden` articles may be in histories, but are never recommended."""
        self.recommender = model.for_log(articles)
        self.ranker = self.recommender.ranker
        self.timeline = Timeline.of(tables(), self.ranker.catalogue, share)
        self._is_listed = np.ones(len(self.ranker.catalogue), bool)
        self._is_listed[self.ranker.catalogue.rows(hidden)] = False

        self.earlier = Events()
        if stored := model.stored_feed:
            self.earlier = stored.events.between(end=self.timeline.times.min(initial=np.inf))
            self.recommender.stored_feed = stored._replace(events=self.earlier)
        else:
            # With one stage, the signals and the fallback read only the periods that have ended.
            config = replace(self.ranker.model.config, click_rate=True)
            counted = (activity_in(self.ranker.catalogue, table, config, with_clicks=True) for table in tables())
            self.ranker.observe(Activity.total(counted))
            if share:  # Otherwise no feed will be ranked.
                self.ranker.articles.texts.encode()

    def moments(self, visits: np.ndarray, hear: Callable[[Events], None] = lambda _: None) -> Iterator[Moment]:
        """Yields each of some sorted visits, once the model and `hear` have had every earlier event."""
        view = self.recommender.view

        def both_hear(events: Events) -> None:
            hear(events)
            if view.feed:
                view.feed.state.add(events)

        for visit, now in play(self.timeline, visits, both_hear):
            yield Moment(visit, now, reader_of(self.timeline, visit, self.ranker), view.is_live(now) & self._is_listed)

    def feed(self, moment: Moment, reader: Reader | None = None) -> np.ndarray:
        """Returns the rows of a visit's feed, or of the one that another reader with the same reads would get."""
        user = self.timeline.visits["user"][moment.visit]
        seed = int(seeded_hash(tiebreaks([user]), round(moment.now * 1000))[0])
        rules = Rules(count=FEED_ITEMS, is_live=moment.is_live, read=moment.reader.history)
        (ranking,) = self.recommender.rank_feeds([reader or moment.reader], [rules], moment.now, [seed])
        return ranking.rows
