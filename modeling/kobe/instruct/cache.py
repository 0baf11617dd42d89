"""A chat model's keys and values, in slots that a chat gives back when it ends.

Transformers' own cache copies all that it holds at every token, and never frees a place.

Shapes: Q new tokens, K slots up to the last one in use, H heads of size d.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from transformers import DynamicCache

SHARED = -1  # This is the owner of the tokens that every chat sees.

_FREE = -2
_SLOTS_ADDED = 512


class SlotCache(DynamicCache):
    """Holds the tokens of many chats. Call `reserve` before each pass of the model."""

    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self._device = device
        self._owners = self._positions = self._slots_Q = torch.zeros(0, dtype=torch.int64)
        self._reach = 0
        self._stored: dict[int, Tensor] = {}  # Each layer has 2 × 1 × H × slots × d.

    def reserve(self, owners_Q: Tensor, positions_Q: Tensor) -> Tensor:
        """Gives new tokens the first free slots, and returns the mask, Q × K, of what each may see."""
        if (lacking := len(owners_Q) - int((self._owners == _FREE).sum())) > 0:
            self._owners = F.pad(self._owners, (0, lacking + _SLOTS_ADDED), value=_FREE)
            self._positions = F.pad(self._positions, (0, lacking + _SLOTS_ADDED))
        slots_Q = (self._owners == _FREE).nonzero()[: len(owners_Q), 0]
        self._owners[slots_Q], self._positions[slots_Q] = owners_Q, positions_Q
        self._slots_Q = slots_Q.to(self._device)
        self._reach = int((self._owners != _FREE).nonzero()[-1]) + 1

        owners_K, positions_K = self._owners[: self._reach], self._positions[: self._reach]
        is_known_QK = (owners_K == SHARED) | (owners_K == owners_Q.unsqueeze(1))
        return (is_known_QK & (positions_K <= positions_Q.unsqueeze(1))).to(self._device)

    def release(self, owner: int | None = None) -> None:
        """Frees the slots of one chat, or of all."""
        self._owners[self._owners > SHARED if owner is None else self._owners == owner] = _FREE

    def update(
        self, key_states: Tensor, value_states: Tensor, layer_idx: int, *_: Any, **__: Any
    ) -> tuple[Tensor, Tensor]:
        """Stores a layer's new keys and values, and returns all that it has. The model calls this."""
        new = torch.stack([key_states, value_states])
        stored = self._stored.get(layer_idx, new[:, :, :, :0])
        if lacking := len(self._owners) - stored.shape[3]:
            stored = self._stored[layer_idx] = F.pad(stored, (0, 0, 0, lacking))
        stored.index_copy_(3, self._slots_Q, new)
        return stored[0, :, :, : self._reach], stored[1, :, :, : self._reach]
