"""One version of the recommender in a server: it knows readers' histories and recent activity, and logs its answers."""

import secrets
import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from modeling.nrms.activity import Activity, period_of
from modeling.nrms.catalogue import Article
from serve.db.descriptions import DescriptionStore
from serve.db.events import MAX_HISTORY, EventStore
from serve.db.impression_log import ImpressionLog, Served, may_be_on_its_way, new_id
from serve.db.lookups import Lookups
from serve.db.records import Impression
from serve.errors import DatabaseError, TooEarlyError
from serve.news.controls import filter_warnings
from serve.news.feed_follower import FeedFollower
from serve.news.recommender import Recommender, Visit
from serve.news.schemas import Similar, SimilarQuery
from serve.review.choosing import Choice, choose_texts
from serve.schemas import Controls, ModelCard, RecommendRequest, RecommendResponse, ScoredItem

_SETTLED_AFTER_S = 5  # By then every replica has counted a period's last showings.


class Treatment(NamedTuple):
    """The arm that some readers are in. With the defaults, they are in no experiment."""

    experiment: str | None = None
    arm: str | None = None
    baseline: str | None = None  # This ranks in place of the model.


_UNTREATED = Treatment()


class _Asked(NamedTuple):
    """A request, completed from the database."""

    request: RecommendRequest
    visit: Visit = Visit()
    earlier_pages: Sequence[str] | None = ()  # This is None if `after` names an impression that is not in the log.

    @property
    def is_too_early(self) -> bool:
        return self.earlier_pages is None and may_be_on_its_way(self.request.after or "")


class OnlineRecommender:
    """Joins a recommender to the event store. Any thread may call its methods."""

    def __init__(
        self,
        recommender: Recommender,
        events: EventStore,
        lookups: Lookups,
        log: ImpressionLog,
        clock: Callable[[], float],
    ) -> None:
        self.identity = recommender.identity
        self.view = recommender.view
        self._recommender = recommender
        self._events = events
        self._lookups = lookups
        self._log = log
        self._clock = clock

        self._following = threading.Lock()
        self._period: int | None = None
        self._last_click_in_activity = 0
        self._last_click = 0
        self._feed_follower = None
        if recommender.stored_feed:
            self._feed_follower = FeedFollower(self.view, recommender.stored_feed.events, events)

    @property
    def card(self) -> ModelCard:
        with self.view.lock:
            card = self._recommender.card
        return card.model_copy(update={"unlogged": self._log.unlogged}) if self._log.unlogged else card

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
            if self._feed_follower:
                self._feed_follower.follow(self._clock())

    def answer(
        self, requests: Sequence[RecommendRequest], treatment: Treatment = _UNTREATED
    ) -> list[RecommendResponse | Exception]:
        """Answers each request. Without the database, one that needs nothing from it is still answered."""
        now = self._clock()
        prepared = self._prepare(requests, now)
        answers = iter(self._answer([each for each in prepared if isinstance(each, _Asked)], now, treatment))
        return [next(answers) if isinstance(each, _Asked) else each for each in prepared]

    def _prepare(self, requests: Sequence[RecommendRequest], now: float) -> list[_Asked | Exception]:
        """Completes each request from the database, or gives the reason why it cannot be answered now."""
        look_up = partial(self._look_up, requests, now)
        try:
            asked = self._lookups.run(look_up) if any(each.user or each.after for each in requests) else look_up()
        except DatabaseError as error:
            return [error if _needs_database(each) else _Asked(each) for each in requests]
        return [self._not_yet() if each.is_too_early else each for each in asked]

    def _not_yet(self) -> Exception:
        return DatabaseError(problem) if (problem := self._events.database.problem) else TooEarlyError()

    def _look_up(self, requests: Sequence[RecommendRequest], now: float) -> list[_Asked]:
        """Adds to each request what the database knows of its reader and of its earlier pages."""
        without_history = {each.user for each in requests if each.user and not each.history}
        histories = self._events.histories(without_history) if without_history else {}
        with_feeds = {each.user for each in requests if each.user and each.candidates is None and self.view.feed}
        passed_over = self._events.passed_over(with_feeds, now) if with_feeds else {}

        asked = []
        for request in requests:
            user = request.user or ""
            earlier = self._events.pages_up_to(request.after) if request.after else []
            known = {
                "history": request.history or histories.get(user, []),
                "exclude": request.exclude + (earlier or []),
            }
            seed = secrets.randbits(63) if request.log else None
            asked.append(_Asked(request.model_copy(update=known), Visit(passed_over.get(user, {}), seed), earlier))
        return asked

    def _answer(self, asked: Sequence[_Asked], now: float, treatment: Treatment) -> list[RecommendResponse]:
        if not asked:
            return []
        catalogue = self.view.ranker.catalogue
        one_offs: dict[str, Article] = {}
        with self.view.lock:
            requests, visits, _ = zip(*asked, strict=True)
            responses = self._recommender.answer(requests, now, visits, treatment.baseline)
            for each in asked:
                if each.request.candidates and each.request.log:
                    named = self._recommender.articles_named(each.request)
                    one_offs |= {article.id: article for article in named if not catalogue.find(article.id)}
            if self.view.feed:
                explored = [item.id for response in responses for item in response.items if item.source == "explore"]
                np.add.at(self.view.feed.state.explored, catalogue.rows(explored), 1)

        logged = []
        for (request, _, earlier), response in zip(asked, responses, strict=True):
            response.experiment, response.arm = treatment.experiment, treatment.arm
            if earlier is None:
                response.warnings.append(
                    f"after: the impression {request.after} is not known, so this is a first page."
                )
            choice = self._describe(request, response) if request.describe else None
            if request.log:
                kind = "feed" if request.candidates is None else "candidates"
                impression = self._impression(kind, request, request.user, request.history, response.items, now)
                impression = impression._replace(
                    experiment=treatment.experiment, arm=treatment.arm, fallback=response.fallback
                )
                if choice and any(choice.texts):
                    numbers = [text.number if text else None for text in choice.texts]
                    impression = impression._replace(descriptions=numbers, audience=choice.audience)
                if earlier:
                    impression = impression._replace(after=request.after, first_position=len(earlier) + 1)
                logged.append((Served(impression, request.asked_at, self.view.find, one_offs), response))
        self._queue(logged)
        return responses

    def _describe(self, request: RecommendRequest, response: RecommendResponse) -> Choice | None:
        """Gives the answer's items their approved texts. Without the database, the answer stands without them."""
        store, shown = DescriptionStore(self._events.database), [item.id for item in response.items]
        try:
            choice = self._lookups.run(
                partial(choose_texts, store, shown, request.history, request.user, self.view.find)
            )
        except DatabaseError:
            response.warnings.append("describe: the database did not answer, so the items have no descriptions.")
            return None
        for item, text in zip(response.items, choice.texts, strict=True):
            item.description = text.text if text else None
        return choice

    def similar(self, item_id: str, query: SimilarQuery) -> Similar:
        """Lists the articles that are most like one. The log has that one as the reader's history."""
        now = self._clock()
        ranker = self.view.ranker
        with self.view.lock:
            items = self._recommender.similar(ranker.catalogue.rows([item_id])[0], query.n, query, now)
            warnings = filter_warnings(ranker.articles, query)
        if query.model_extra:
            unknown = ", ".join(name[:100] for name in list(query.model_extra)[:10])
            warnings.append(f"There is no parameter {unknown}. There are {', '.join(SimilarQuery.model_fields)}.")

        response = Similar(items=items, warnings=warnings, model=self.identity)
        if query.log:
            impression = self._impression("similar", query, query.user, [item_id], items, now)
            self._queue([(Served(impression, query.asked_at, self.view.find, {}), response)])
        return response

    def _impression(
        self, kind: str, controls: Controls, user: str | None, history: list[str], items: list[ScoredItem], now: float
    ) -> Impression:
        return Impression(
            id=new_id(),
            reader=user,
            time=now,
            model=self.identity.label,
            history=history[-MAX_HISTORY:],
            shown=[item.id for item in items],
            kind=kind,
            placement=controls.placement,
            sources=[str(item.source) for item in items],
            probabilities=[item.probability for item in items],
        )

    def _queue(self, answered: Sequence[tuple[Served, RecommendResponse | Similar]]) -> None:
        """Hands the impressions to the log, and gives each answer its id if the log takes them."""
        if answered and self._log.add([served for served, _ in answered]):
            for served, response in answered:
                response.impression_id = served.impression.id


def _needs_database(request: RecommendRequest) -> bool:
    return bool(request.after or (request.user and not request.history))
