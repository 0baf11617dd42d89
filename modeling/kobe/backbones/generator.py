"""What search needs of a model, whether it is the paper's or a pretrained one.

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
        """R × V, after these tokens at this position."""

    def follow(self, parents_BK: Tensor, length: int) -> None:
        """Each hypothesis takes over the past of its parent."""

    def keep(self, products: Tensor, length: int) -> None: ...


class Generator(nn.Module, ABC):
    config: KobeConfig
    embedding: nn.Embedding

    @property
    def device(self) -> torch.device:
        return self.embedding.weight.device

    @abstractmethod
    def forward(self, source: Source, written: Sequences) -> Tensor:
        """T × V: the logits of P(y_t | y_<t, x, a, w) after each written token."""

    @abstractmethod
    def start(self, source: Source, hypotheses: int, longest: int) -> DecoderState: ...
