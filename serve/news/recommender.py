"""Answers recommendation requests with an NRMS bundle."""

import time
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch

from modeling.bundle import Bundle
from modeling.nrms.candidates import Candidates, ScoredCandidates
from modeling.nrms.catalogue import UNKNOWN, Article
from modeling.nrms.feed.features import Reader
from modeling.nrms.feed.ranker import FeedRanker
from modeling.nrms.ranker import Ranker, UserEmbeddings
from modeling.nrms.stored import load_feed, load_model, load_snapshot
from modeling.rows import Ragged
from serve.errors import RequestError
from serve.news.articles import article_of, completed, scored_item
from serve.news.baselines import rank_by
from serve.news.catalogue_view import CatalogueView
from serve.news.controls import filter_warnings, request_rules, rules_of
from serve.news.feed import rank_feed
from serve.news.ranking import Ranking, choose, rank
from serve.news.reasons import reasons
from serve.news.rules import Rules
from serve.schemas import (
    Candidate,
    Controls,
    Headline,
    ModelCard,
    ModelId,
    RecommendRequest,
    RecommendResponse,
    ScoredItem,
)

_REASONS_SHOWN = 3
_FIRST_FORMAT_WITH_DATES = 3


@dataclass(frozen=True)
class Visit:
    """What only a server knows of a request."""

    passed_over: Mapping[str, int] = field(default_factory=dict)  # This counts its reader's recent showings, by id.
    seed: int | None = None  # Only a feed that is logged explores, since nothing is learnt from any other.


class Recommender:
    """The predictor of an NRMS bundle. It needs no database."""

    request_type = RecommendRequest

    def __init__(self, bundle: Bundle, identity: ModelId, device: torch.device) -> None:
        self.identity = identity
        self.snapshot = load_snapshot(bundle.folder)
        self.stored_feed = load_feed(bundle.folder)
        self._model, self._encoder = load_model(bundle.folder, device)
        self._by_dates = bundle.format >= _FIRST_FORMAT_WITH_DATES

    @cached_property
    def ranker(self) -> Ranker:
        return self.ranker_with([])

    @cached_property
    def view(self) -> CatalogueView:
        feed = None
        if self.stored_feed:
            # The texts are encoded all at once, so that not even rounding depends on which request came first.
            self.ranker.articles.texts.encode()
            feed = FeedRanker(self.ranker, *self.stored_feed)
        return CatalogueView(self.ranker, feed, self._by_dates)

    @property
    def card(self) -> ModelCard:
        return ModelCard(**self.identity.model_dump(), kind="nrms", articles=int(self.view.is_live(time.time()).sum()))

    def ranker_with(self, articles: Sequence[Article]) -> Ranker:
        """Makes a new ranker for a click log, which brings its own articles and may have edited known ones."""
        catalogue = self.snapshot.catalogue.updated([])
        ranker = Ranker(self._model, self._encoder, replace(self.snapshot, catalogue=catalogue))
        ranker.put([article for article in articles if article != catalogue.find(article.id)])
        return ranker

    def for_log(self, articles: Sequence[Article]) -> "Recommender":
        """Makes a recommender of its own for replaying a log. Its articles are live only between their dates."""
        other = copy(self)
        other.ranker = self.ranker_with(articles)
        other._by_dates = True
        vars(other).pop("view", None)
        return other

    def warm_up(self) -> list[str]:
        """Encodes the catalogue and tries both kinds of request. A recommender has nothing to warn of."""
        history = self.ranker.catalogue.ids[:1]
        unseen = Candidate(id="-", title="A headline that is new")
        self.answer([RecommendRequest(history=history), RecommendRequest(history=history, candidates=[unseen])])
        return []

    def check(self, request: RecommendRequest) -> None:
        """Refuses a request that needs a database. Unknown ids are reported in the answer instead."""
        if request.user and not request.history:
            raise RequestError("Only `copydesk serve` knows what a user has read. Give a history instead.")
        if request.describe:
            raise RequestError("Only `copydesk serve` knows the approved descriptions. Leave out `describe`.")
        if request.after:
            raise RequestError("Only `copydesk serve` knows earlier pages. Give their ids in `exclude` instead.")

    def answer(
        self,
        requests: Sequence[RecommendRequest],
        now: float | None = None,
        visits: Sequence[Visit] | None = None,
        baseline: str | None = None,
    ) -> list[RecommendResponse]:
        """Answers each request. A `baseline` orders the articles in the model's place."""
        now = time.time() if now is None else now
        visits = visits or [Visit()] * len(requests)
        ranker = self.ranker
        is_live = self.view.is_live(now)
        ranker.articles.texts.encode()
        histories = Ragged.of(ranker.catalogue.rows(request.history).tolist() for request in requests)
        users = ranker.embed_users(histories)

        unlisted = [at for at, request in enumerate(requests) if request.candidates is None]
        readers = [self._reader(histories[at], users.take(np.array([at])), visits[at]) for at in unlisted]
        rules = [request_rules(requests[at], ranker.articles, is_live, now, read=histories[at]) for at in unlisted]
        if baseline and unlisted:
            feeds = rank_by(baseline, ranker, Candidates(ranker.articles, np.full(len(rules), now)), rules)
        else:
            feeds = self.rank_feeds(readers, rules, now, [visits[at].seed for at in unlisted])
        rankings = dict(zip(unlisted, feeds, strict=True))
        for at, request in enumerate(requests):
            if request.candidates is not None:
                rankings[at] = self._rank_listed(request, users.take(np.array([at])), is_live, now, baseline)

        return [
            RecommendResponse(
                items=self._items(rankings[at], request, histories[at], baseline),
                fallback="popular" if is_cold and not baseline else None,
                unknown_ids=self._unknown_ids(request, is_live, now),
                warnings=filter_warnings(ranker.articles, request) if request.candidates is None else [],
                model=self.identity,
            )
            for at, (request, is_cold) in enumerate(zip(requests, users.cold, strict=True))
        ]

    def _reader(self, history: np.ndarray, embedding: UserEmbeddings, visit: Visit) -> Reader:
        rows = self.ranker.catalogue.rows(visit.passed_over).tolist()
        return Reader(history[history != UNKNOWN], embedding, dict(zip(rows, visit.passed_over.values(), strict=True)))

    def rank_feeds(
        self, readers: Sequence[Reader], rules: Sequence[Rules], now: float, seeds: Sequence[int | None]
    ) -> list[Ranking]:
        """Ranks the whole catalogue for each reader. A server's answers and a log's replay both come from here."""
        if feed := self.view.feed:
            asked = zip(readers, rules, seeds, strict=True)
            return [rank_feed(feed, reader, its_rules, now, seed) for reader, its_rules, seed in asked]
        if not readers:
            return []
        # With one stage, one matrix product scores the catalogue for all the readers.
        users = UserEmbeddings.concat([reader.embedding for reader in readers])
        return rank(self.ranker, users, Candidates(self.ranker.articles, np.full(len(users), now)), rules)

    def _rank_listed(
        self, request: RecommendRequest, user: UserEmbeddings, is_live: np.ndarray, now: float, baseline: str | None
    ) -> Ranking:
        named = self.articles_named(request)
        articles = self.ranker.articles.temporary(named)
        candidates = Candidates(articles, np.array([now]), Ragged.of([range(len(articles))]))
        rows = self.ranker.catalogue.rows(articles.catalogue.ids)
        embargoed = _embargoed(request, now)
        may_be_shown = ((rows == UNKNOWN) | is_live[rows]) & np.array([a.id not in embargoed for a in named], bool)
        rules = [request_rules(request, articles, may_be_shown, now)]
        (ranking,) = (
            rank_by(baseline, self.ranker, candidates, rules)
            if baseline
            else rank(self.ranker, user, candidates, rules)
        )
        return ranking

    def articles_named(self, request: RecommendRequest) -> list[Article]:
        """Lists a request's pins and candidates, once each. What a candidate leaves out comes from the catalogue."""
        find = self.ranker.catalogue.find
        named = [*request.pin, *(request.candidates or [])]
        known = {each: article for each in named if isinstance(each, str) and (article := find(each))}
        titled = [each for each in named if isinstance(each, Candidate)]
        return list(
            (known | {each.id: completed(article_of(each.id, each), find(each.id)) for each in titled}).values()
        )

    def similar(self, row: int, count: int, controls: Controls, now: float) -> list[ScoredItem]:
        """Finds the live articles whose vectors have the highest cosine with this one's."""
        articles = self.ranker.articles
        candidates = ScoredCandidates(articles, None, articles.texts.cosines(articles.slots[row])[articles.slots])
        rules = replace(rules_of(controls, articles, self.view.is_live(now), now), count=count, read=np.array([row]))
        return [
            scored_item(candidates.article(at), candidates.scores[at], "similar") for at in choose(candidates, rules)
        ]

    def _items(
        self, ranking: Ranking, request: RecommendRequest, history: np.ndarray, baseline: str | None
    ) -> list[ScoredItem]:
        candidates = ranking.candidates
        catalogue = self.ranker.catalogue
        source = baseline or ("catalogue" if request.candidates is None else "candidates")
        items = [scored_item(candidates.article(at), candidates.scores[at], source) for at in ranking.places]
        for item, source, probability in zip(items, ranking.sources, ranking.probabilities, strict=False):
            item.source, item.probability = source, probability
        for item in items:
            if item.id in request.pin:
                item.pinned, item.source = True, "pin"
        if request.explain and items and not baseline:
            only_close = self.view.feed is not None  # The bundles of one stage keep the answers that they gave.
            for item, reads in zip(items, reasons(self.ranker, history, ranking, only_close), strict=True):
                shown = [row for row in reads if not self.view.is_retracted(row)][:_REASONS_SHOWN]
                item.because = [Headline(id=catalogue.ids[row], title=catalogue.titles[row]) for row in shown]
        return items

    def _unknown_ids(self, request: RecommendRequest, is_live: np.ndarray, now: float) -> list[str]:
        """Lists the reads that are not known, and the pins and candidates that are not known or not live."""
        rows_of = self.ranker.catalogue.rows
        unknown = [read for read, row in zip(request.history, rows_of(request.history), strict=True) if row == UNKNOWN]

        offered = [*(request.candidates or []), *request.pin]
        with_titles = {each.id for each in offered if isinstance(each, Candidate)}
        embargoed = _embargoed(request, now)
        ids = [each if isinstance(each, str) else each.id for each in offered]
        for article_id, row in zip(ids, rows_of(ids), strict=True):
            can_be_shown = (article_id in with_titles) if row == UNKNOWN else is_live[row]
            if not can_be_shown or article_id in embargoed:
                unknown.append(article_id)
        return list(dict.fromkeys(unknown))


def _embargoed(request: RecommendRequest, now: float) -> set[str]:
    """Finds the candidates that bring a time of publication which is still to come."""
    titled = (each for each in request.candidates or [] if isinstance(each, Candidate))
    return {each.id for each in titled if each.published_at and each.published_at.timestamp() > now}
