"""Ranks articles with a trained NRMS. Validation, evaluation and serving all come through here."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch

from modeling.nrms.activity import Activity
from modeling.nrms.batches import pack_lists
from modeling.nrms.catalogue import UNKNOWN, Article, Catalogue, tiebreaks, usable_history, with_rows
from modeling.nrms.metrics import ranks_of
from modeling.nrms.model import Nrms
from modeling.nrms.signals import category_codes, category_share, timed_signals
from modeling.nrms.texts import TextEncoder, TextVectors, texts_of
from modeling.rows import Ragged

_READERS_AT_ONCE = 256
_PAIRS_AT_ONCE = 8192


@dataclass(frozen=True)
class CatalogueSnapshot:
    """Articles, and what is known of them."""

    catalogue: Catalogue
    activity: Activity = field(default_factory=Activity.none)
    vectors: np.ndarray | None = None  # from a frozen encoder


@dataclass(frozen=True)
class UserEmbeddings:
    vectors: np.ndarray
    categories: Ragged  # of what each has read

    @property
    def cold(self) -> np.ndarray:
        """Who has no click on a known article."""
        return self.categories.lengths == 0

    def take(self, readers: np.ndarray) -> "UserEmbeddings":
        return UserEmbeddings(self.vectors[readers], self.categories.take(readers))


class Ranker:
    """A score has two parts: how well an article suits the reader, and how it is doing at the time."""

    def __init__(self, model: Nrms, encoder: TextEncoder, snapshot: CatalogueSnapshot) -> None:
        self.model, self.catalogue, self.activity = model, snapshot.catalogue, snapshot.activity
        self.texts = TextVectors(encoder)
        self.codes: dict[str, int] = {}  # of the categories
        self.slots, self.tiebreaks, self.categories = (np.zeros(0, np.int64) for _ in range(3))
        self.published, self.popularity = np.zeros(0), np.zeros(0, np.float32)
        self._describe(np.arange(len(self.catalogue)), self.catalogue.articles, snapshot.vectors)

    def put(self, articles: Sequence[Article]) -> np.ndarray:
        """Add or replace articles, and give their rows."""
        self._describe(rows := self.catalogue.put(articles), articles, None)
        return rows

    def _describe(self, rows: np.ndarray, articles: Sequence[Article], vectors: np.ndarray | None) -> None:
        self.slots = with_rows(self.slots, rows, self.texts.add(texts_of(articles, self.model.config), vectors))
        self.tiebreaks = with_rows(self.tiebreaks, rows, tiebreaks(each.id for each in articles))
        self.categories = with_rows(self.categories, rows, category_codes((a.category for a in articles), self.codes))
        self.published = with_rows(self.published, rows, np.array([each.published for each in articles], float))
        self.popularity = with_rows(self.popularity, rows, [self.catalogue.clicks[row] for row in rows.tolist()])

    def vectors(self, rows: np.ndarray) -> np.ndarray:
        return self.texts.take(self.slots[rows])

    @torch.inference_mode()
    def readers(self, histories: Ragged) -> UserEmbeddings:
        histories = usable_history(histories, self.model.config.history_clicks)
        self.texts.encode(self.slots[histories.values])
        vectors = np.empty((len(histories), self.texts.encoder.size), np.float32)
        by_length = np.argsort(histories.lengths, kind="stable")
        for start in range(0, len(by_length), _READERS_AT_ONCE):
            rows = by_length[start : start + _READERS_AT_ONCE]
            part = histories.take(rows)
            read, places = np.unique(part.values, return_inverse=True)
            news_ND = torch.as_tensor(self.vectors(read), device=self.model.device)
            users_BD = self.model.user(news_ND, pack_lists(part.with_values(places), self.model.device))
            vectors[rows] = users_BD.cpu().numpy()
        return UserEmbeddings(vectors, histories.with_values(self.categories[histories.values]))

    def content_score(
        self, readers: UserEmbeddings, owners: np.ndarray, vectors: np.ndarray, categories: np.ndarray
    ) -> np.ndarray:
        """Of each article, for the reader that `owners` names. The arguments broadcast."""
        return rowwise_dot(readers.vectors[owners], vectors) + self._by_category(readers, owners, categories)

    def content_score_of_all(self, readers: UserEmbeddings) -> np.ndarray:
        """Readers × articles."""
        scores = self.texts.products(readers.vectors).take(self.slots, 1)
        if self.model.config.category:
            for reader, row in enumerate(scores):
                row += self._by_category(readers, np.array(reader), np.arange(len(self.codes)))[self.categories]
        return scores

    def _by_category(self, readers: UserEmbeddings, owners: np.ndarray, categories: np.ndarray) -> np.ndarray:
        if not self.model.config.category:
            return np.zeros(1, np.float32)
        return self._weigh("category", category_share(readers.categories, owners, categories))

    def context_score(self, rows: np.ndarray, published: np.ndarray, times: np.ndarray) -> np.ndarray:
        """What age, exposure and click rate add."""
        signals = timed_signals(self.model.config, self.activity, rows, published, times)
        return sum((self._weigh(*signal) for signal in signals.items()), np.zeros(len(rows), np.float32))

    def _weigh(self, name: str, values: np.ndarray) -> np.ndarray:
        return rowwise_dot(values, self.model.signals[name].detach().cpu().numpy())

    def scores(self, histories: Ragged, candidates: Ragged, times: np.ndarray) -> Ragged:
        """Unknown articles get -inf. A cold reader gets what was clicked most, unless the model knows better."""
        readers = self.readers(histories)
        known = np.flatnonzero(candidates.values != UNKNOWN)
        rows, owners = candidates.values[known], candidates.owners[known]
        self.texts.encode(self.slots[rows])
        found = self.context_score(rows, self.published[rows], times[owners])
        found += self._by_category(readers, owners, self.categories[rows])
        for start in range(0, len(known), _PAIRS_AT_ONCE):
            part = slice(start, start + _PAIRS_AT_ONCE)
            found[part] += rowwise_dot(readers.vectors[owners[part]], self.vectors(rows[part]))
        if not self.model.config.counts_activity:
            found = np.where(readers.cold[owners], self.popularity[rows], found)
        scores = np.full(len(candidates.values), -np.inf, np.float32)
        scores[known] = found
        return candidates.with_values(scores)

    def rank(self, histories: Ragged, candidates: Ragged, times: np.ndarray) -> Ragged:
        """The 1-based rank of each candidate."""
        return ranks_of(self.scores(histories, candidates, times), self.tiebreaks[candidates.values])


def rowwise_dot(readers: np.ndarray, articles: np.ndarray) -> np.ndarray:
    """uᵀr row by row. Unlike a matrix product, it rounds a row the same wherever that row stands."""
    return (readers * articles).sum(-1)
