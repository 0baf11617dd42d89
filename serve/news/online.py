"""A recommender that keeps in step with the database, and logs what it serves."""

import threading
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice

import numpy as np

from modeling.nrms.activity import period_of
from modeling.nrms.catalogue import Article
from modeling.nrms.pretrained import PretrainedEncoder
from modeling.nrms.texts import texts_of
from serve.db.events import MAX_HISTORY, EventStore
from serve.db.items import ItemStore
from serve.db.records import CatalogueEntry, Impression
from serve.errors import DatabaseError, NotFoundError, RequestError
from serve.news.recommender import Recommender
from serve.news.schemas import Click, Erased, Item, ItemFields, Reader, Similar
from serve.schemas import ModelCard, RecommendRequest, RecommendResponse

REFRESH_S = 0.25

_COUNT_EVERY_S = 2
_SETTLED_AFTER_S = 5  # by when every replica has counted a period's last showings
_CLOCK_SKEW_S = 300


class OnlineRecommender:
    """Its methods may be called from any thread."""

    def __init__(
        self, recommender: Recommender, items: ItemStore, log: EventStore, clock: Callable[[], float] = time.time
    ) -> None:
        self.identity = recommender.identity
        self._recommender, self._items, self._events, self._clock = recommender, items, log, clock
        self._ranker, self._view = recommender.ranker, recommender.view
        # Encoding and SQL happen outside `_ranking`, so that an answer waits only while arrays change.
        self._ranking, self._following = threading.Lock(), threading.Lock()
        self._revision = self._clicks_in_activity = self._last_click = 0
        self._period, self._counted_at = -1, 0.0
        self._problem: str | None = None
        self._follow()

    @property
    def card(self) -> ModelCard:
        with self._ranking:
            card = self._recommender.card
        return card.model_copy(update={"problem": self._problem}) if self._problem else card

    def warm_up(self) -> list[str]:
        with self._ranking:
            return self._recommender.warm_up()

    def refresh(self) -> None:
        """Catch up with the other replicas. While the database is away, the catalogue stays as it was."""
        try:
            self._follow()
            self._problem = None
        except DatabaseError as error:
            self._problem = str(error)

    def _follow(self) -> None:
        self._follow_items()
        now, rows = self._clock(), self._ranker.catalogue.rows
        if now - self._counted_at >= _COUNT_EVERY_S:
            self._counted_at = now
            self._events.count_showings()
        with self._following:
            period, last_click = int(period_of(now - _SETTLED_AFTER_S)), self._events.last_click()
            if period != self._period:
                activity = self._events.activity(rows, period, last_click)
                with self._ranking:
                    self._view.observe(activity)
                self._period, self._clicks_in_activity = period, last_click
            elif last_click != self._last_click:
                clicks = self._events.clicks_after(rows, self._clicks_in_activity)
                with self._ranking:
                    self._view.observe_clicks(clicks)
            self._last_click = last_click

    def _follow_items(self) -> None:
        with self._following:
            while True:
                entries, revision = self._items.changes(self._revision)
                if not entries:
                    return
                texts, encoder = self._new_texts(entries), self._ranker.texts.encoder
                if isinstance(encoder, PretrainedEncoder):  # slow enough for its work to be shared
                    vectors = self._items.vectors(encoder, texts)
                else:
                    vectors = encoder.encode(texts)
                with self._ranking:
                    self._ranker.texts.add(texts, vectors)
                    self._view.update(entries)
                self._revision = revision

    def _new_texts(self, entries: Sequence[CatalogueEntry]) -> list[str]:
        texts = texts_of((each.article for each in entries), self._ranker.model.config)
        return [text for text in dict.fromkeys(texts) if text not in self._ranker.texts]

    def check(self, request: RecommendRequest) -> None:
        """Every well-formed request can be answered."""

    def answer(self, requests: Sequence[RecommendRequest]) -> list[RecommendResponse | DatabaseError]:
        """Without the database, a request that brings its history is still answered, though not logged."""
        users = {request.user for request in requests if request.user and not request.history}
        try:
            histories = self._events.histories(users) if users else {}
        except DatabaseError as error:
            answers = iter(self._answer([each for each in requests if each.history or not each.user]))
            return [next(answers) if each.history or not each.user else error for each in requests]
        return [*self._answer([_with_history(request, histories) for request in requests])]

    def _answer(self, requests: Sequence[RecommendRequest]) -> list[RecommendResponse]:
        if not requests:
            return []
        now, model = self._clock(), self.identity.label
        with self._ranking:
            responses = self._recommender.answer(requests, now)
            given = {a.id: a for each in requests if each.candidates for a in self._recommender.articles_named(each)}
        logged = [(each, answer) for each, answer in zip(requests, responses, strict=True) if each.log]
        served = [
            Impression(
                uuid.uuid4().hex, each.user, now, model, each.history[-MAX_HISTORY:], [item.id for item in answer.items]
            )
            for each, answer in logged
        ]
        with suppress(DatabaseError):
            if served:
                self._events.record(served, lambda name: given.get(name) or self._find(name))
            for (_, answer), impression in zip(logged, served, strict=True):
                answer.impression_id = impression.id
        return responses

    def _find(self, name: str) -> Article | None:
        with self._ranking:
            return self._ranker.catalogue.find(name)

    def publish(self, given: Mapping[str, ItemFields]) -> list[Item]:
        """An article without `published_at` keeps the one that it had, or is published now."""
        known, now = self._entries(list(given)), self._clock()
        entries = []
        for name, item in given.items():
            before = known[name].article.published if name in known else now
            published = item.published_at.timestamp() if item.published_at else before
            article = Article(name, item.title, item.category or "", item.abstract or "", published)
            entries.append(CatalogueEntry(article, item.expires_at.timestamp() if item.expires_at else None))
        self._write(entries)
        return list(map(_item, entries))

    def retract(self, name: str) -> Item:
        self._write([(entry := self._listed(name))._replace(retracted=True)])
        return _item(entry)

    def _write(self, entries: Sequence[CatalogueEntry]) -> None:
        if isinstance(encoder := self._ranker.texts.encoder, PretrainedEncoder):
            self._items.vectors(encoder, self._new_texts(entries))  # first, so that no replica is slow to follow
        self._items.write(entries)
        with suppress(DatabaseError):  # the write stands, and the next refresh will find it
            self._follow_items()

    def item(self, name: str) -> Item:
        return _item(self._listed(name))

    def search(self, query: str, count: int) -> list[Item]:
        catalogue, words, now = self._ranker.catalogue, query.casefold().split(), self._clock()
        with self._ranking:
            rows, popularity = np.flatnonzero(self._view.is_open(now)), self._view.popularity(now)
            titles, categories = catalogue.titles.copy(), catalogue.categories.copy()
        by_popularity = rows[np.argsort(-popularity[rows], kind="stable")].tolist()
        texts = ((row, f"{titles[row]} {categories[row]}".casefold()) for row in by_popularity)
        found = list(islice((row for row, text in texts if all(word in text for word in words)), count))
        with self._ranking:
            return [_item(self._view.entry(row)) for row in found if not self._view.is_retracted(row)]

    def similar(self, name: str, count: int) -> Similar:
        self._listed(name)
        self._follow_items()
        with self._ranking:
            row = self._ranker.catalogue.rows([name])[0]
            return Similar(items=self._recommender.similar(row, count, self._clock()), model=self.identity)

    def _listed(self, name: str) -> CatalogueEntry:
        if not (entry := self._entries([name]).get(name)) or entry.retracted:
            state = "was retracted" if entry else "is not in the catalogue"
            raise NotFoundError(f"The item {name} {state}. Publish it with PUT /v1/items/{{id}}.")
        return entry

    def _entries(self, names: Sequence[str]) -> dict[str, CatalogueEntry]:
        """The database is asked, since this replica may be a moment behind."""
        return {name: CatalogueEntry(article) for name in names if (article := self._find(name))} | self._items.find(
            names
        )

    def click(self, click: Click) -> Click:
        now = self._clock()
        when = click.time.timestamp() if click.time else now
        if when > now + _CLOCK_SKEW_S:
            raise RequestError(f"time: {click.time} is in the future. Check the clock and the zone, or leave it out.")
        self._events.click(click.user, click.item, click.impression_id, when)
        return click.model_copy(update={"time": _moment(when)})

    def reader(self, user: str) -> Reader:
        return Reader(user=user, history=self._events.histories([user])[user])

    def erase(self, user: str) -> Erased:
        clicks, impressions = self._events.erase(user)
        return Erased(user=user, clicks=clicks, impressions=impressions)


def _with_history(request: RecommendRequest, histories: Mapping[str, list[str]]) -> RecommendRequest:
    if request.history or not request.user:
        return request
    return request.model_copy(update={"history": histories[request.user]})


def _item(entry: CatalogueEntry) -> Item:
    name, title, category, abstract, published = entry.article
    times = {"published_at": _moment(published), "expires_at": _moment(entry.expires)}
    return Item(id=name, title=title, category=category or None, abstract=abstract or None, **times)


def _moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
