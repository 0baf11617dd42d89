"""Answers recommendation requests with an NRMS bundle."""

from collections.abc import Sequence

import numpy as np
import torch
from safetensors.torch import load_file

from modeling import bundle as files
from modeling.bundle import Bundle
from modeling.nrms.catalogue import UNKNOWN, Catalogue, tiebreaks
from modeling.nrms.config import NrmsConfig
from modeling.nrms.model import Nrms
from modeling.nrms.ranker import Ranker, affinity
from modeling.nrms.tokenizer import WordTokenizer
from modeling.rows import Ragged
from serve.schemas import Article, ModelCard, ModelId, RecommendRequest, RecommendResponse, ScoredItem

_DEFAULT_ITEMS = 10


class Recommender:
    request_type = RecommendRequest

    def __init__(self, bundle: Bundle, identity: ModelId, device: torch.device) -> None:
        self.identity = identity
        tokenizer = WordTokenizer.load(bundle.folder / files.TOKENIZER)
        model = Nrms(NrmsConfig(**bundle.json(files.CONFIG)["model"]), len(tokenizer))
        model.load_state_dict(load_file(bundle.folder / files.WEIGHTS))
        self._ranker = Ranker(model.to(device).eval(), tokenizer, Catalogue.load(bundle.folder / files.CATALOGUE))

    @property
    def card(self) -> ModelCard:
        return ModelCard(**self.identity.model_dump(), kind="nrms", articles=len(self._ranker.catalogue))

    def ranker_with(self, ids: Sequence[str], titles: Sequence[str]) -> Ranker:
        """A ranker for a click log, which brings its own articles and may have edited known ones."""
        return Ranker(self._ranker.model, self._ranker.tokenizer, self._ranker.catalogue.updated(ids, titles))

    def warm_up(self) -> list[str]:
        """Encodes the catalogue and tries a request. Gives the warnings that every request would get."""
        self.answer([RecommendRequest(history=self._ranker.catalogue.ids[:1])])
        return []

    def check(self, request: RecommendRequest) -> None:
        """Every well-formed request can be answered: unknown ids are reported, not refused."""

    def answer(self, requests: Sequence[RecommendRequest]) -> list[RecommendResponse]:
        ranker = self._ranker
        ranker.encode()  # all at once, so that not even rounding depends on which request came first
        histories = Ragged.of(ranker.catalogue.rows(request.history).tolist() for request in requests)
        readers, cold = ranker.readers(histories)
        browsing = [at for at, request in enumerate(requests) if request.candidates is None and not cold[at]]
        scores = dict(zip(browsing, ranker.score_catalogue(readers[browsing]), strict=True)) if browsing else {}
        responses = []
        for at, request in enumerate(requests):
            if request.candidates is None:
                items = self._best_unread(scores.get(at, ranker.popularity), histories[at], request.n)
            else:
                items = self._ranked(request.candidates, None if cold[at] else readers[at])[: request.n]
            responses.append(
                RecommendResponse(
                    items=items,
                    fallback="popular" if cold[at] else None,
                    unknown_ids=self._unknown(request),
                    model=self.identity,
                )
            )
        return responses

    def _best_unread(self, scores: np.ndarray, history: np.ndarray, count: int | None) -> list[ScoredItem]:
        catalogue = self._ranker.catalogue
        count = count or _DEFAULT_ITEMS
        enough = min(count + len(history), len(scores))
        rows = np.flatnonzero(scores >= np.partition(scores, -enough)[-enough])
        read, ranked = set(history.tolist()), rows[np.lexsort((catalogue.tiebreaks[rows], -scores[rows]))[:enough]]
        best = [row for row in ranked.tolist() if row not in read][:count]
        return [ScoredItem(id=catalogue.ids[row], title=catalogue.titles[row], score=scores[row]) for row in best]

    def _ranked(self, candidates: list[str | Article], reader: np.ndarray | None) -> list[ScoredItem]:
        ranker = self._ranker
        given = {article.id: article.title for article in candidates if isinstance(article, Article)}
        named = [article for article in dict.fromkeys(candidates) if isinstance(article, str)]
        rows = ranker.catalogue.rows(article for article in named if article not in given)
        rows = rows[rows != UNKNOWN]
        ids = [*(ranker.catalogue.ids[row] for row in rows), *given]
        titles = [*(ranker.catalogue.titles[row] for row in rows), *given.values()]
        if reader is None:
            known = ranker.catalogue.rows(ids)
            scores = np.where(known == UNKNOWN, 0.0, ranker.popularity[known])
        else:
            scores = affinity(reader, np.concatenate([ranker.articles(rows), ranker.encode_titles([*given.values()])]))
        order = np.lexsort((tiebreaks(ids), -scores))
        return [ScoredItem(id=ids[at], title=titles[at], score=scores[at]) for at in order]

    def _unknown(self, request: RecommendRequest) -> list[str]:
        named = (article for article in request.candidates or [] if isinstance(article, str))
        ids = list(dict.fromkeys([*request.history, *named]))
        return [ids[at] for at in np.flatnonzero(self._ranker.catalogue.rows(ids) == UNKNOWN)]
