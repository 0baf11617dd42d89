"""Answers recommendation requests with an NRMS bundle."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice

import numpy as np
import torch

from modeling.bundle import Bundle
from modeling.nrms.catalogue import UNKNOWN, Article, Catalogue, tiebreaks
from modeling.nrms.ranker import Ranker, UserEmbeddings
from modeling.nrms.signals import category_codes
from modeling.nrms.stored import load_model, load_snapshot
from modeling.nrms.texts import texts_of
from modeling.rows import Ragged
from serve.errors import RequestError
from serve.news.catalogue_view import CatalogueView
from serve.news.ranking import Choices, arrange, best
from serve.news.reasons import reasons
from serve.schemas import Candidate, Headline, ModelCard, ModelId, RecommendRequest, RecommendResponse, ScoredItem

_DEFAULT_ITEMS = 10
_REASONS = 3


class Recommender:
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
        return ModelCard(**self.identity.model_dump(), kind="nrms", articles=int(self.view.is_open(time.time()).sum()))

    def ranker_with(self, articles: Sequence[Article]) -> Ranker:
        """A ranker for a click log, which brings its own articles and may have edited known ones."""
        catalogue = self._snapshot.catalogue.updated([])
        ranker = Ranker(self._model, self._encoder, replace(self._snapshot, catalogue=catalogue))
        ranker.put([article for article in articles if article != catalogue.find(article.id)])
        return ranker

    def warm_up(self) -> list[str]:
        """Encodes the catalogue and tries requests. Gives the warnings that every request would get."""
        history, unseen = self.ranker.catalogue.ids[:1], Candidate(id="-", title="A headline that is new")
        self.answer([RecommendRequest(history=history), RecommendRequest(history=history, candidates=[unseen])])
        return []

    def check(self, request: RecommendRequest) -> None:
        """Unknown ids are reported, not refused."""
        if request.user and not request.history:
            raise RequestError("Only `copydesk serve` knows what a user has read. Give a history instead.")

    def answer(self, requests: Sequence[RecommendRequest], now: float | None = None) -> list[RecommendResponse]:
        ranker, now = self.ranker, time.time() if now is None else now
        ranker.texts.encode()  # all at once, so that not even rounding depends on which request came first
        histories = Ragged.of(ranker.catalogue.rows(request.history).tolist() for request in requests)
        readers, is_open = ranker.readers(histories), self.view.is_open(now)
        cold = readers.cold
        browsing = [at for at, request in enumerate(requests) if request.candidates is None and not cold[at]]
        scores = {}
        if browsing:
            matrix = ranker.content_score_of_all(readers.take(np.array(browsing)))
            scores = dict(zip(browsing, np.add(matrix, self.view.context_score(now), out=matrix), strict=True))
        responses = []
        for at, request in enumerate(requests):
            if request.candidates is None:
                choices = self._unread(self.view.popularity(now) if cold[at] else scores[at], histories[at], is_open)
            else:
                choices = self._given(request, readers.take(np.array([at])), is_open, now)
            count = request.n or (_DEFAULT_ITEMS if request.candidates is None else len(choices.scores))
            responses.append(
                RecommendResponse(
                    items=self._items(choices, arrange(choices, request, count), request, histories[at]),
                    fallback="popular" if cold[at] else None,
                    unknown_ids=self._unknown(request, is_open),
                    model=self.identity,
                )
            )
        return responses

    def similar(self, row: int, count: int, now: float) -> list[ScoredItem]:
        """By the cosine of the articles' vectors."""
        ranker = self.ranker
        scores = np.where(self.view.is_open(now), ranker.texts.cosines(ranker.slots[row])[ranker.slots], -np.inf)
        scores[row] = -np.inf
        return [_item(ranker.catalogue[at], scores[at]) for at in best(scores, ranker.tiebreaks, count).tolist()]

    def _unread(self, scores: np.ndarray, history: np.ndarray, is_open: np.ndarray) -> Choices:
        ranker, unread = self.ranker, np.ones(len(scores), bool)
        unread[history[history != UNKNOWN]] = False
        columns = (scores, is_open, unread, ranker.tiebreaks, ranker.categories)
        return Choices(*columns, ranker.codes, ranker.catalogue.rows, ranker.catalogue.__getitem__, ranker.vectors)

    def articles_named(self, request: RecommendRequest) -> list[Article]:
        """Its pins and candidates, once each. What a candidate leaves out is taken from the catalogue."""
        find, named = self.ranker.catalogue.find, [*request.pin, *(request.candidates or [])]
        known = {each: article for each in named if isinstance(each, str) and (article := find(each))}
        given = {each.id: _completed(each, find(each.id)) for each in named if isinstance(each, Candidate)}
        return list((known | given).values())

    def _given(self, request: RecommendRequest, reader: UserEmbeddings, is_open: np.ndarray, now: float) -> Choices:
        ranker, given = self.ranker, Catalogue.of(articles := self.articles_named(request))
        rows, codes = ranker.catalogue.rows(given.ids), dict(ranker.codes)
        categories = category_codes(given.categories, codes)
        vectors = ranker.texts.peek(texts_of(articles, ranker.model.config))
        if reader.cold[0]:
            scores = np.where(rows == UNKNOWN, 0.0, self.view.popularity(now)[rows])
        else:
            # An unknown article must not get the counts that all unknown ones share.
            counted = np.where(rows == UNKNOWN, len(ranker.catalogue), rows)
            scores = ranker.context_score(counted, np.array(given.published, float), np.array([now]))
            scores += ranker.content_score(reader, np.array(0), vectors, categories)
        is_open, is_wanted = (rows == UNKNOWN) | is_open[rows], np.ones(len(rows), bool)
        columns = (scores, is_open, is_wanted, tiebreaks(given.ids), categories)
        return Choices(*columns, codes, given.rows, given.__getitem__, vectors.__getitem__)

    def _items(
        self, choices: Choices, places: list[int], request: RecommendRequest, history: np.ndarray
    ) -> list[ScoredItem]:
        items, pins = [_item(choices.article(at), choices.scores[at]) for at in places], set(request.pin)
        for item in items if pins else []:
            item.pinned = item.id in pins
        if request.explain and items:
            chosen, catalogue = np.array(places), self.ranker.catalogue
            found = reasons(self.ranker, history, choices.vectors(chosen), choices.categories[chosen])
            for item, reads in zip(items, found, strict=True):
                shown = islice((row for row in reads if not self.view.is_retracted(row)), _REASONS)
                item.because = [Headline(id=catalogue.ids[row], title=catalogue.titles[row]) for row in shown]
        return items

    def _unknown(self, request: RecommendRequest, is_open: np.ndarray) -> list[str]:
        """Reads that are not known, and pins and candidates that are not known or may not be shown."""
        rows, offered = self.ranker.catalogue.rows, [*(request.candidates or []), *request.pin]
        given = {each.id for each in offered if isinstance(each, Candidate)}
        ids = [each if isinstance(each, str) else each.id for each in offered]
        unknown = [each for each, row in zip(request.history, rows(request.history), strict=True) if row == UNKNOWN]
        for each, row in zip(ids, rows(ids), strict=True):
            if each not in given if row == UNKNOWN else not is_open[row]:
                unknown.append(each)
        return list(dict.fromkeys(unknown))


def _completed(candidate: Candidate, known: Article | None) -> Article:
    known = known or Article(candidate.id, candidate.title)
    published = candidate.published_at.timestamp() if candidate.published_at else known.published
    category, abstract = candidate.category or known.category, candidate.abstract or known.abstract
    return Article(candidate.id, candidate.title, category, abstract, published)


def _item(article: Article, score: float) -> ScoredItem:
    return ScoredItem(id=article.id, title=article.title, score=score, category=article.category or None)
