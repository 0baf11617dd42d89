"""The interface that search needs of a model, whether it is the paper's or a pretrained one.

Shapes: B products, K hypotheses for each, R = B × K, T tokens end to end, V vocabulary.
"""

from abc import ABC, abstractmethod
from typing import Protocol

import torch
from torch import Tensor, nn

from modeling.kobe.batches import Sequences, Source
from modeling.kobe.config import KobeConfig


class DecoderState(Protocol):
    """A decoder with its cache."""

    def logits(self, tokens_R: Tensor, at: int) -> Tensor:
        """Returns the next token's logits, R × V, after reading these tokens at position `at`."""

    def follow(self, parents_BK: Tensor, length: int) -> None:
        """Gives each hypothesis the cached past of its parent."""

    def keep(self, products: Tensor, length: int) -> None:
        """Keeps only these products, and drops the caches of the others."""


class Generator(nn.Module, ABC):
    """An encoder-decoder that writes descriptions."""

    config: KobeConfig
    embedding: nn.Embedding

    @property
    def device(self) -> torch.device:
        return self.embedding.weight.device

    @abstractmethod
    def forward(self, source: Source, written: Sequences) -> Tensor:
        """Returns the logits of P(y_t | y_<t, x, a, w) after each written token, as T × V."""

    @abstractmethod
    def start(self, source: Source, hypotheses: int, longest: int) -> DecoderState:
        """Encodes the source, and returns a decoder for `hypotheses` texts a product, of up to `longest` tokens."""
