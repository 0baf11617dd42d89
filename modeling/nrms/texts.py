"""Turns articles' texts into vectors, and computes each vector only once."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from modeling.cpu.inference import fixed_product
from modeling.cpu.kernels import LANES
from modeling.cpu.linear import linear
from modeling.nrms.batches import pack_titles
from modeling.nrms.catalogue import Article
from modeling.nrms.config import NrmsConfig
from modeling.nrms.model import Nrms
from modeling.nrms.tokenizer import WordTokenizer
from modeling.rows import Ragged

_WORTH_A_KERNEL = 10_000  # A table of fewer texts stays in the processor's cache.


def texts_of(articles: Iterable[Article], config: NrmsConfig) -> list[str]:
    """Returns the text to encode for each article: its title, followed by its abstract if the config asks for it."""
    return [f"{each.title} {each.abstract}" if config.abstract and each.abstract else each.title for each in articles]


class TextEncoder(ABC):
    """A tokenizer and a network that together turn texts into vectors of length `size`."""

    size: int
    texts_at_once: int

    @property
    @abstractmethod
    def module(self) -> nn.Module: ...

    @abstractmethod
    def tokens(self, texts: Sequence[str]) -> Ragged: ...

    @abstractmethod
    def pack(self, tokens: Ragged) -> Any:
        """Turns tokens into the input of `module`, on its device."""

    @torch.inference_mode()
    def encode(self, texts: Sequence[str]) -> np.ndarray:
        vectors = np.empty((len(texts), self.size), np.float32)
        tokens = self.tokens(texts)
        by_length = np.argsort(tokens.lengths, kind="stable")
        for start in range(0, len(texts), self.texts_at_once):
            rows = by_length[start : start + self.texts_at_once]
            vectors[rows] = self.module(self.pack(tokens.take(rows))).cpu().numpy()
        return vectors


class WordEncoder(TextEncoder):
    """The paper's news encoder, with its tokenizer."""

    texts_at_once = 1024

    def __init__(self, model: Nrms, tokenizer: WordTokenizer) -> None:
        self._model = model
        self.tokenizer = tokenizer
        self.size = model.config.heads * model.config.head_size

    @property
    def module(self) -> nn.Module:
        return self._model.news

    def tokens(self, texts: Sequence[str]) -> Ragged:
        return self.tokenizer.encode(texts, self._model.config.text_tokens)

    def pack(self, tokens: Ragged) -> Any:
        return pack_titles(tokens, self._model.device)


class TextVectors:
    """A table with a slot for each distinct text, whose vector is computed when it is first needed.

    Articles with the same text share a slot, so their scores tie exactly.
    """

    def __init__(self, encoder: TextEncoder) -> None:
        self.encoder = encoder
        self._slots: dict[str, int] = {}
        self._texts: list[str] = []
        self._table = np.zeros((0, encoder.size), np.float32)
        self._lengths = np.zeros(0, np.float32)  # A vector's length is NaN until its text is encoded.
        self._unencoded = 0
        self._packed: tuple[int, Callable[[Tensor], Tensor]] | None = None

    def __contains__(self, text: str) -> bool:
        return text in self._slots

    def __len__(self) -> int:
        return len(self._texts)

    def only(self, slots: np.ndarray) -> "TextVectors":
        """Makes a table of these distinct slots alone, in this order."""
        kept = TextVectors(self.encoder)
        kept.add([self._texts[slot] for slot in slots.tolist()], self.take(slots))
        return kept

    def add(self, texts: Sequence[str], vectors: np.ndarray | None = None) -> np.ndarray:
        """Returns the texts' slots, and gives new texts new ones. Their `vectors` may be passed if they are known."""
        new = [text for text in dict.fromkeys(texts) if text not in self._slots]
        self._slots.update(zip(new, range(len(self._texts), len(self._texts) + len(new)), strict=True))
        self._texts += new
        self._unencoded += len(new)
        if len(self._texts) > len(self._table):
            self._grow(len(self._texts) * 3 // 2)

        slots = np.array([self._slots[text] for text in texts], np.int64)
        if vectors is not None:
            distinct, first = np.unique(slots, return_index=True)
            missing = np.isnan(self._lengths[distinct])
            self._store(distinct[missing], vectors[first[missing]])
        return slots

    def _grow(self, capacity: int) -> None:
        table = np.zeros((capacity, self.encoder.size), np.float32)
        table[: len(self._table)] = self._table
        lengths = np.full(capacity, np.nan, np.float32)
        lengths[: len(self._table)] = self._lengths
        self._table, self._lengths = table, lengths

    def _store(self, slots: np.ndarray, vectors: np.ndarray) -> None:
        vectors = vectors.astype(np.float32, copy=False)
        self._table[slots] = vectors
        self._lengths[slots] = np.sqrt(np.einsum("nd,nd->n", vectors, vectors)).clip(min=1e-12)
        self._unencoded -= len(slots)

    def encode(self, slots: np.ndarray | None = None) -> None:
        """Computes the vectors that are still missing from these slots, or from all slots."""
        if self._unencoded:
            slots = np.arange(len(self._texts)) if slots is None else slots
            missing = np.unique(slots[np.isnan(self._lengths[slots])])
            if len(missing):
                self._store(missing, self.encoder.encode([self._texts[slot] for slot in missing]))

    def take(self, slots: np.ndarray) -> np.ndarray:
        self.encode(slots)
        return self._table.take(slots, 0)

    def lengths(self, slots: np.ndarray) -> np.ndarray:
        self.encode(slots)
        return self._lengths[slots]

    def peek(self, texts: Sequence[str]) -> np.ndarray:
        """Returns the texts' vectors without giving new texts a slot."""
        vectors = np.empty((len(texts), self.encoder.size), np.float32)
        known = np.array([text in self for text in texts], bool)
        vectors[known] = self.take(self.add([text for text in texts if text in self]))
        if not known.all():
            vectors[~known] = self.encoder.encode([text for text in texts if text not in self])
        return vectors

    def products(self, queries: np.ndarray) -> np.ndarray:
        """Returns the dot product of each query with each slot's vector, as queries × slots.

        The vectors that exist at the first call are packed for speed, and later ones are multiplied separately.
        """
        self.encode()
        table = torch.from_numpy(self._table[: len(self._texts)])
        rows = torch.from_numpy(queries)
        if self._packed is None:
            self._packed = (len(table), fixed_product(table))

        packed_count, product = self._packed
        if packed_count == len(table):
            return product(rows).numpy()
        return torch.cat([product(rows), linear(rows, table[packed_count:])], 1).numpy()

    def products_at(self, slots: np.ndarray, query: np.ndarray) -> np.ndarray:
        """Returns the dot product of one query with these slots' vectors."""
        if len(self) < _WORTH_A_KERNEL or len(query) % LANES:
            return self.take(slots) @ query

        from modeling.cpu.kernels.row_products import row_products  # Numba is slow to import.

        self.encode(slots)
        return row_products(self._table, slots, query)

    def cosines(self, slot: int) -> np.ndarray:
        """Returns the cosine similarity of one slot's vector with that of every slot."""
        return self.products(unit(self.take(np.array([slot]))))[0] / self._lengths[: len(self._texts)]


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scales each vector to length 1."""
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-12)
