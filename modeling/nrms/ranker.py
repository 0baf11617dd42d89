"""Ranks articles with a trained NRMS. Validation, evaluation and serving all come through here."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import torch

from modeling.frozen import fixed_product
from modeling.nrms.batches import pack_lists, pack_titles
from modeling.nrms.catalogue import UNKNOWN, Catalogue, usable_history
from modeling.nrms.metrics import ranks_of
from modeling.nrms.model import Nrms
from modeling.nrms.tokenizer import WordTokenizer
from modeling.rows import Ragged

_TITLES_AT_ONCE = 1024
_READERS_AT_ONCE = 256
_PAIRS_AT_ONCE = 8192


class Ranker:
    """Encodes an article when it is first needed, and never again."""

    def __init__(self, model: Nrms, tokenizer: WordTokenizer, catalogue: Catalogue) -> None:
        self.model, self.tokenizer, self.catalogue = model, tokenizer, catalogue
        self.popularity = np.array(catalogue.clicks, np.float32)
        # Articles with one headline share a vector, so that their scores tie exactly.
        slots: dict[str, int] = {}
        self._slots = np.array([slots.setdefault(title, len(slots)) for title in catalogue.titles], np.int64)
        self._titles = list(slots)
        self._vectors = np.zeros((len(slots), model.config.heads * model.config.head_size), np.float32)
        self._encoded = np.zeros(len(slots), bool)

    @torch.inference_mode()
    def encode_titles(self, titles: Sequence[str]) -> np.ndarray:
        tokens = self.tokenizer.encode(titles, self.model.config.title_tokens)
        vectors = np.empty((len(titles), self._vectors.shape[1]), np.float32)
        by_length = np.argsort(tokens.lengths, kind="stable")
        for start in range(0, len(titles), _TITLES_AT_ONCE):
            rows = by_length[start : start + _TITLES_AT_ONCE]
            vectors[rows] = self.model.news(pack_titles(tokens.take(rows), self.model.device)).cpu().numpy()
        return vectors

    def articles(self, rows: np.ndarray) -> np.ndarray:
        self.encode(rows)
        return self._vectors[self._slots[rows]]

    def encode(self, rows: np.ndarray | None = None) -> None:
        """Make sure that these articles, or all, have their vectors."""
        if self._encoded.all():
            return
        slots = self._slots if rows is None else self._slots[rows]
        if len(missing := np.unique(slots[~self._encoded[slots]])):
            self._vectors[missing] = self.encode_titles([self._titles[slot] for slot in missing])
            self._encoded[missing] = True

    @torch.inference_mode()
    def readers(self, histories: Ragged) -> tuple[np.ndarray, np.ndarray]:
        """Each reader's vector, and whether the reader is cold: without any click on a known article."""
        histories = usable_history(histories, self.model.config.history_clicks)
        self.encode(histories.values)
        cold = histories.lengths == 0
        vectors = np.zeros((len(histories), self._vectors.shape[1]), np.float32)
        by_length = np.argsort(histories.lengths, kind="stable")[cold.sum() :]
        for start in range(0, len(by_length), _READERS_AT_ONCE):
            rows = by_length[start : start + _READERS_AT_ONCE]
            part = histories.take(rows)
            read, places = np.unique(part.values, return_inverse=True)
            news_ND = torch.as_tensor(self.articles(read), device=self.model.device)
            users_BD = self.model.user(news_ND, pack_lists(part.with_values(places), self.model.device))
            vectors[rows] = users_BD.cpu().numpy()
        return vectors, cold

    def score_catalogue(self, readers: np.ndarray) -> np.ndarray:
        """Readers × articles."""
        return self._score_titles(torch.from_numpy(readers)).numpy().take(self._slots, 1)

    @cached_property
    def _score_titles(self) -> Callable[[torch.Tensor], torch.Tensor]:
        self.encode()
        return fixed_product(torch.from_numpy(self._vectors))

    def rank(self, histories: Ragged, candidates: Ragged) -> Ragged:
        """The 1-based rank of each candidate. Cold readers get what is popular; unknown articles come last."""
        readers, cold = self.readers(histories)
        known = np.flatnonzero(candidates.values != UNKNOWN)
        rows, owners = candidates.values[known], candidates.owners[known]
        self.encode(rows)
        scores = np.full(len(candidates.values), -np.inf, np.float32)
        for start in range(0, len(known), _PAIRS_AT_ONCE):
            part = slice(start, start + _PAIRS_AT_ONCE)
            matches = affinity(readers[owners[part]], self.articles(rows[part]))
            scores[known[part]] = np.where(cold[owners[part]], self.popularity[rows[part]], matches)
        return ranks_of(candidates.with_values(scores), self.catalogue.tiebreaks[candidates.values])


def affinity(readers: np.ndarray, articles: np.ndarray) -> np.ndarray:
    """uᵀr row by row. Unlike a matrix product, it rounds a row the same wherever that row stands."""
    return (readers * articles).sum(-1)
