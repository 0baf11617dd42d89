"""Turns rows of tokens into the tensors that KOBE takes.

Shapes: B products, L the longest sequence, T the real tokens of all sequences end to end.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from modeling.devices import on_device
from modeling.rows import Ragged, Rows


@dataclass(frozen=True)
class Sequences:
    """Sequences of tokens without padding. Layers work on these; only attention pads, and packs again at once."""

    tokens_T: Tensor
    owners_T: Tensor
    positions_T: Tensor
    slots_T: Tensor  # These are the tokens' places in the flattened padded layout.
    mask_BL: Tensor

    @classmethod
    def of(cls, tokens: Ragged, device: torch.device) -> "Sequences":
        mask = np.arange(tokens.lengths.max()) < tokens.lengths[:, None]
        return cls(
            tokens_T=on_device(tokens.values.astype(np.int64), device),
            owners_T=on_device(tokens.owners, device),
            positions_T=on_device(tokens.positions, device),
            slots_T=on_device(np.flatnonzero(mask), device),
            mask_BL=on_device(mask, device),
        )

    def pad(self, x_TD: Tensor) -> Tensor:
        padded = x_TD.new_zeros(self.mask_BL.numel(), x_TD.shape[-1])
        return padded.index_copy_(0, self.slots_T, x_TD).unflatten(0, self.mask_BL.shape)

    def pack(self, x_BLD: Tensor) -> Tensor:
        return x_BLD.flatten(0, 1).index_select(0, self.slots_T)


@dataclass(frozen=True)
class Source:
    """The encoders' input for a batch of products."""

    title: Sequences
    aspect_B: Tensor
    user_category_B: Tensor
    knowledge: Sequences

    @classmethod
    def of(cls, rows: Rows, device: torch.device) -> "Source":
        return cls(
            Sequences.of(rows.lists["title"], device),
            on_device(rows.numbers["aspect"].astype(np.int64), device),
            on_device(rows.numbers["user_category"].astype(np.int64), device),
            Sequences.of(rows.lists["knowledge"], device),
        )


def teacher_forcing(targets: Ragged, device: torch.device) -> tuple[Sequences, Tensor]:
    """Returns the tokens that the decoder reads, and the token that should follow each of them."""
    positions = targets.positions
    read = targets.keep(positions < (targets.lengths - 1)[targets.owners])
    following = targets.values[positions > 0].astype(np.int64)
    return Sequences.of(read, device), on_device(following, device)
