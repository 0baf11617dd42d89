"""Answers recommendation requests with an NRMS bundle."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch

from modeling.bundle import Bundle
from modeling.nrms.candidates import Candidates
from modeling.nrms.catalogue import UNKNOWN, Article
from modeling.nrms.ranker import Ranker, UserEmbeddings
from modeling.nrms.stored import load_model, load_snapshot
from modeling.rows import Ragged
from serve.errors import RequestError
from serve.news.catalogue_view import CatalogueView
from serve.news.ranking import Ranking, rank
from serve.news.reasons import reasons
from serve.news.rerank import best
from serve.news.rules import Rules
from serve.schemas import Candidate, Headline, ModelCard, ModelId, RecommendRequest, RecommendResponse, ScoredItem

_DEFAULT_ITEMS = 10
_REASONS_SHOWN = 3


class Recommender:
    """The predictor of an NRMS bundle. It needs no database."""

    request_type = RecommendRequest

    def __init__(self, bundle: Bundle, identity: ModelId, device: torch.device) -> None:
        self.identity = identity
        self._model, self._encoder = load_model(bundle.folder, device)
        self._snapshot = load_snapshot(bundle.folder)

    @cached_property
    def ranker(self) -> Ranker:
        return self.ranker_with([])

    @cached_property
    def view(self) -> CatalogueView:
        return CatalogueView(self.ranker)

    @property
    def card(self) -> ModelCard:
        return ModelCard(**self.identity.model_dump(), kind="nrms", articles=int(self.view.is_live(time.time()).sum()))

    def ranker_with(self, articles: Sequence[Article]) -> Ranker:
        """Makes a new ranker for a click log, which brings its own articles and may have edited known ones."""
        catalogue = self._snapshot.catalogue.updated([])
        ranker = Ranker(self._model, self._encoder, replace(self._snapshot, catalogue=catalogue))
        ranker.put([article for article in articles if article != catalogue.find(article.id)])
        return ranker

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

    def answer(self, requests: Sequence[RecommendRequest], now: float | None = None) -> list[RecommendResponse]:
        now = time.time() if now is None else now
        ranker = self.ranker
        is_live = self.view.is_live(now)
        # The texts are encoded all at once, so that not even rounding depends on which request came first.
        ranker.articles.texts.encode()
        histories = Ragged.of(ranker.catalogue.rows(request.history).tolist() for request in requests)
        users = ranker.embed_users(histories)

        # Requests without candidates are ranked together, since one matrix product scores the catalogue for them all.
        unlisted = [at for at, request in enumerate(requests) if request.candidates is None]
        rules = [_rules(requests[at], is_live, read=histories[at]) for at in unlisted]
        everything = Candidates(ranker.articles, np.full(len(unlisted), now))
        ranked = rank(ranker, users.take(np.array(unlisted, int)), everything, rules)
        rankings = dict(zip(unlisted, ranked, strict=True))
        for at, request in enumerate(requests):
            if request.candidates is not None:
                rankings[at] = self._rank_listed(request, users.take(np.array([at])), is_live, now)

        return [
            RecommendResponse(
                items=self._items(rankings[at], request, histories[at]),
                fallback="popular" if is_cold else None,
                unknown_ids=self._unknown_ids(request, is_live),
                model=self.identity,
            )
            for at, (request, is_cold) in enumerate(zip(requests, users.cold, strict=True))
        ]

    def _rank_listed(self, request: RecommendRequest, user: UserEmbeddings, is_live: np.ndarray, now: float) -> Ranking:
        articles = self.ranker.articles.temporary(self.articles_named(request))
        candidates = Candidates(articles, np.array([now]), Ragged.of([range(len(articles))]))
        rows = self.ranker.catalogue.rows(articles.catalogue.ids)
        (ranking,) = rank(self.ranker, user, candidates, [_rules(request, (rows == UNKNOWN) | is_live[rows])])
        return ranking

    def articles_named(self, request: RecommendRequest) -> list[Article]:
        """Lists a request's pins and candidates, once each. What a candidate leaves out comes from the catalogue."""
        find = self.ranker.catalogue.find
        named = [*request.pin, *(request.candidates or [])]
        known = {each: article for each in named if isinstance(each, str) and (article := find(each))}
        given = {each.id: _completed(each, find(each.id)) for each in named if isinstance(each, Candidate)}
        return list((known | given).values())

    def similar(self, row: int, count: int, now: float) -> list[ScoredItem]:
        """Finds the live articles whose vectors have the highest cosine with this one's."""
        articles = self.ranker.articles
        cosines = articles.texts.cosines(articles.slots[row])[articles.slots]
        scores = np.where(self.view.is_live(now), cosines, -np.inf)
        scores[row] = -np.inf
        return [_item(articles.catalogue[at], scores[at]) for at in best(scores, articles.tiebreaks, count).tolist()]

    def _items(self, ranking: Ranking, request: RecommendRequest, history: np.ndarray) -> list[ScoredItem]:
        candidates = ranking.candidates
        catalogue = self.ranker.catalogue
        items = [_item(candidates.article(place), candidates.scores[place]) for place in ranking.places]
        if request.pin:
            for item in items:
                item.pinned = item.id in request.pin
        if request.explain and items:
            for item, reads in zip(items, reasons(self.ranker, history, ranking), strict=True):
                shown = [row for row in reads if not self.view.is_retracted(row)][:_REASONS_SHOWN]
                item.because = [Headline(id=catalogue.ids[row], title=catalogue.titles[row]) for row in shown]
        return items

    def _unknown_ids(self, request: RecommendRequest, is_live: np.ndarray) -> list[str]:
        """Lists the reads that are not known, and the pins and candidates that are not known or not live."""
        rows_of = self.ranker.catalogue.rows
        unknown = [read for read, row in zip(request.history, rows_of(request.history), strict=True) if row == UNKNOWN]

        offered = [*(request.candidates or []), *request.pin]
        with_titles = {each.id for each in offered if isinstance(each, Candidate)}
        ids = [each if isinstance(each, str) else each.id for each in offered]
        for article_id, row in zip(ids, rows_of(ids), strict=True):
            can_be_shown = (article_id in with_titles) if row == UNKNOWN else is_live[row]
            if not can_be_shown:
                unknown.append(article_id)
        return list(dict.fromkeys(unknown))


def _rules(request: RecommendRequest, is_live: np.ndarray, read: np.ndarray | None = None) -> Rules:
    default_count = _DEFAULT_ITEMS if request.candidates is None else None
    return Rules(
        count=request.n or default_count,
        is_live=is_live,
        read=read,
        exclude=request.exclude,
        pin=request.pin,
        categories=request.categories,
        max_per_category=request.max_per_category,
        diversity=request.diversity,
    )


def _completed(candidate: Candidate, known: Article | None) -> Article:
    known = known or Article(candidate.id, candidate.title)
    return Article(
        id=candidate.id,
        title=candidate.title,
        category=candidate.category or known.category,
        abstract=candidate.abstract or known.abstract,
        published=candidate.published_at.timestamp() if candidate.published_at else known.published,
    )


def _item(article: Article, score: float) -> ScoredItem:
    return ScoredItem(id=article.id, title=article.title, score=score, category=article.category or None)
