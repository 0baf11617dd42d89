"""One version of the recommender in a server: it knows readers' histories and recent activity, and logs its answers."""

import threading
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress

from modeling.nrms.activity import Activity, period_of
from modeling.nrms.catalogue import Article
from serve.db.events import MAX_HISTORY, EventStore
from serve.db.records import Impression
from serve.errors import DatabaseError
from serve.news.recommender import Recommender
from serve.news.schemas import Similar
from serve.schemas import ModelCard, RecommendRequest, RecommendResponse

_SETTLED_AFTER_S = 5  # By then every replica has counted a period's last showings.


class OnlineRecommender:
    """A predictor over a recommender and the event store. Any thread may call its methods."""

    request_type = RecommendRequest

    def __init__(self, recommender: Recommender, events: EventStore, clock: Callable[[], float]) -> None:
        self.identity = recommender.identity
        self.view = recommender.view
        self._recommender = recommender
        self._events = events
        self._clock = clock

        self._following = threading.Lock()
        self._period: int | None = None
        self._last_click_in_activity = 0
        self._last_click = 0

    @property
    def card(self) -> ModelCard:
        with self.view.lock:
            return self._recommender.card

    def warm_up(self) -> list[str]:
        with self.view.lock:
            return self._recommender.warm_up()

    def follow_activity(self) -> None:
        """Reads all the counts again once a period has ended, and otherwise only the clicks since then."""
        ranker = self.view.ranker
        with self._following:
            period = int(period_of(self._clock() - _SETTLED_AFTER_S))
            last_click = self._events.last_click()
            if period != self._period:
                activity = self._events.activity(ranker.catalogue.rows, period, last_click)
                with self.view.lock:
                    ranker.observe(activity)
                    ranker.observe_live_clicks(Activity.none())
                self._period = period
                self._last_click_in_activity = last_click
            elif last_click != self._last_click:
                clicks = self._events.clicks_after(ranker.catalogue.rows, self._last_click_in_activity)
                with self.view.lock:
                    ranker.observe_live_clicks(clicks)
            self._last_click = last_click

    def check(self, request: RecommendRequest) -> None:
        """Refuses nothing, since a server can answer every well-formed request."""

    def answer(self, requests: Sequence[RecommendRequest]) -> list[RecommendResponse | DatabaseError]:
        """Answers each request. Without the database, one that brings its history is still answered, but not logged."""
        users = {request.user for request in requests if request.user and not request.history}
        try:
            histories = self._events.histories(users) if users else {}
        except DatabaseError as error:
            answers = iter(self._answer([request for request in requests if not _needs_history(request)]))
            return [error if _needs_history(request) else next(answers) for request in requests]

        completed = [
            request.model_copy(update={"history": histories[str(request.user)]}) if _needs_history(request) else request
            for request in requests
        ]
        return list(self._answer(completed))

    def _answer(self, requests: Sequence[RecommendRequest]) -> list[RecommendResponse]:
        if not requests:
            return []
        now = self._clock()
        named: dict[str, Article] = {}
        with self.view.lock:
            responses = self._recommender.answer(requests, now)
            for request in requests:
                if request.candidates:
                    named |= {article.id: article for article in self._recommender.articles_named(request)}

        logged = [(request, response) for request, response in zip(requests, responses, strict=True) if request.log]
        if logged:
            with suppress(DatabaseError):
                self._log(logged, named, now)
        return responses

    def _log(
        self, answered: Sequence[tuple[RecommendRequest, RecommendResponse]], named: dict[str, Article], now: float
    ) -> None:
        """Stores an impression for each answer, and only then gives the answer its id."""
        impressions = [
            Impression(
                id=uuid.uuid4().hex,
                reader=request.user,
                time=now,
                model=self.identity.label,
                history=request.history[-MAX_HISTORY:],
                shown=[item.id for item in response.items],
            )
            for request, response in answered
        ]
        self._events.record(impressions, lambda article_id: named.get(article_id) or self.view.find(article_id))
        for (_, response), impression in zip(answered, impressions, strict=True):
            response.impression_id = impression.id

    def similar(self, item_id: str, count: int) -> Similar:
        with self.view.lock:
            row = self.view.ranker.catalogue.rows([item_id])[0]
            return Similar(items=self._recommender.similar(row, count, self._clock()), model=self.identity)


def _needs_history(request: RecommendRequest) -> bool:
    return bool(request.user) and not request.history
