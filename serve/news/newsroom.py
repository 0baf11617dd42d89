"""What a server knows of articles and readers. It stays while versions of the model come and go."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import sqlalchemy as sa

from serve.db.engine import Database
from serve.db.erasure import erase
from serve.db.events import EventStore
from serve.db.impression_log import ImpressionLog, may_be_on_its_way
from serve.db.items import ItemStore
from serve.db.lookups import Lookups
from serve.db.records import ClickEvent
from serve.errors import DatabaseError, RequestError
from serve.experiments.design import Experiment
from serve.news.lineup import Lineup
from serve.news.live_catalogue import LiveCatalogue
from serve.news.online import OnlineRecommender
from serve.news.recommender import Recommender
from serve.news.schemas import Click, Erased, Reader, Similar, SimilarQuery
from serve.predictors import Predictor
from serve.schemas import moment_of

_COUNT_EVERY_S = 2
_CLOCK_SKEW_S = 300
_PAUSES_S = (0.01, 0.03, 0.1, 0.3, 0.6)  # A click waits about a second for an impression that is on its way.


class Newsroom:
    """The live catalogue and readers' events, and the slot that holds the recommenders in service."""

    def __init__(self, database: Database, clock: Callable[[], float] = time.time) -> None:
        self.catalogue = LiveCatalogue(ItemStore(database), clock)
        self.events = EventStore(database)
        self.log = ImpressionLog(database)
        self.on_click: Callable[[str, str], None] = lambda experiment, arm: None
        self._database = database
        self._lineup: Lineup | None = None
        self._switching = threading.Lock()
        self._lookups = Lookups(database)
        self._clock = clock
        self._counted_at = clock()

    @property
    def predictor(self) -> Lineup:
        assert self._lineup, "No model has been installed."
        return self._lineup

    @property
    def problem(self) -> str | None:
        return self._database.problem

    def install(self, predictor: Predictor) -> list[str]:
        """Puts a version into service. The slow work is done while the old one answers."""
        online = self._online(predictor)
        with self._switching:
            self._serve(replace(self._lineup, served=online) if self._lineup else Lineup(online))
        return []

    def join(self, experiment: Experiment, load: Callable[[str], Predictor]) -> None:
        """Loads an experiment's models, apart from the version in service, and then deals readers among its arms."""
        served = self.predictor.served
        loaded = {served.identity.label: served} if served.identity.version else {}
        models = {arm.model for arm in experiment.arms if not arm.baseline}
        arms = {model: loaded.get(model) or self._online(load(model)) for model in models}
        with self._switching:
            self._serve(Lineup(self.predictor.served, experiment, arms))

    def leave(self, problem: str | None = None) -> None:
        """Gives every reader the served model again."""
        with self._switching:
            self._serve(Lineup(self.predictor.served, problem=problem))

    def _online(self, predictor: Predictor) -> OnlineRecommender:
        """Brings a model up to date with the database, and warms it up. A recommender has nothing to warn of."""
        assert isinstance(predictor, Recommender)
        online = OnlineRecommender(predictor, self.events, self._lookups, self.log, self._clock)
        self.catalogue.catch_up(online.view)
        online.follow_activity()
        online.warm_up()
        return online

    def _serve(self, lineup: Lineup) -> None:
        self.catalogue.attach([each.view for each in lineup.members], partial(setattr, self, "_lineup", lineup))

    def refresh(self) -> None:
        """Catches up with the other replicas. A step that the database fails stays undone, and the others go on."""
        following = (each.follow_activity for each in self.predictor.members)
        for step in (self.catalogue.refresh, self._count_showings, *following):
            with suppress(DatabaseError):
                step()

    def _count_showings(self) -> None:
        if (now := self._clock()) - self._counted_at >= _COUNT_EVERY_S:
            self._counted_at = now
            self.log.count_showings()

    def similar(self, item_id: str, query: SimilarQuery) -> Similar:
        self.catalogue.item(item_id)  # This refuses an article that is unknown or retracted.
        self.catalogue.refresh()
        return self.predictor.served.similar(item_id, query)

    def record(self, clicks: Sequence[Click]) -> list[Click]:
        """Stores all the clicks or none. One that names an impression wrongly is kept, with a warning."""
        now = self._clock()
        events = []
        for click in clicks:
            when = click.time.timestamp() if click.time else now
            if when > now + _CLOCK_SKEW_S:
                raise RequestError(
                    f"time: {click.time} is in the future. Check the clock and the zone, or leave it out."
                )
            events.append(ClickEvent(click.user, click.item, when, click.impression_id, click.type, click.value))

        shown = self._shown_in({click.impression_id for click in clicks if click.impression_id})
        self.events.add_clicks(events)
        for click in clicks:
            if (source := shown.get(click.impression_id or "")) and source.arm and click.item in source.shown:
                self.on_click(source.experiment, source.arm)
        return [
            click.model_copy(update={"time": moment_of(event.time), "warnings": _warnings(click, shown)})
            for click, event in zip(clicks, events, strict=True)
        ]

    def _shown_in(self, named: set[str]) -> dict[str, sa.Row | None]:
        """Returns each known impression's row, or None for one that cannot be read yet."""
        shown: dict[str, sa.Row] = {}
        pauses = iter(_PAUSES_S)
        try:
            while unread := named - shown.keys():
                shown |= self.events.shown_in(unread)
                if not any(map(may_be_on_its_way, named - shown.keys())) or not (pause := next(pauses, 0)):
                    break
                time.sleep(pause)
        except DatabaseError:  # The clicks' own table may still take them.
            return dict.fromkeys(named)
        return {**dict.fromkeys(filter(may_be_on_its_way, named)), **shown}

    def reader(self, user: str) -> Reader:
        return Reader(user=user, history=self.events.histories([user])[user])

    def erase(self, user: str) -> Erased:
        self.log.write()
        clicks, impressions = erase(self._database, user)
        return Erased(user=user, clicks=clicks, impressions=impressions)


def _warnings(click: Click, shown: Mapping[str, sa.Row | None]) -> list[str]:
    impression = click.impression_id
    if impression is None or (impression in shown and (not (row := shown[impression]) or click.item in row.shown)):
        return []
    fault = f"did not show {click.item}" if impression in shown else "is not known"
    return [f"The impression {impression} {fault}. The click is kept, and counts for the reader and the item."]
