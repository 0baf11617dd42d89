"""Pre-norm Transformer layers over packed tokens.

Shapes: T tokens end to end, B products, L and M sequence lengths, D width, H heads of size d,
K hypotheses per product, R = B × K. A mask is True at real tokens.
"""

from dataclasses import dataclass
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from modeling.cpu.dropout import Dropout
from modeling.cpu.kernels import LANES
from modeling.cpu.linear import Linear
from modeling.kobe.batches import Sequences
from modeling.kobe.config import KobeConfig

_WORTH_A_KERNEL = 2**13  # A step with fewer query features is too quick to repay loading a kernel.


def sinusoids(positions_T: Tensor, width: int) -> Tensor:
    rates = 10_000 ** (-torch.arange(0, width, 2, device=positions_T.device) / width)
    angles = positions_T.unsqueeze(-1) * rates
    return torch.cat([angles.sin(), angles.cos()], -1)


class Attention(nn.Module):
    """Multi-head attention whose keys and values are projected separately, so that they can be cached."""

    def __init__(self, config: KobeConfig) -> None:
        super().__init__()
        self.heads = config.heads
        self.query = Linear(config.width, config.width)
        self.key_value = Linear(config.width, 2 * config.width)
        self.output = Linear(config.width, config.width)

    def keys_and_values(self, states_TD: Tensor, layout: Sequences) -> Tensor:
        """Projects states to their keys and values, as 2 × B × H × M × d."""
        return layout.pad(self.key_value(states_TD)).unflatten(-1, (2, self.heads, -1)).permute(2, 0, 3, 1, 4)

    def attend(self, queries_BLD: Tensor, keys_values: Tensor, mask_BLM: Tensor | None, causal: bool = False) -> Tensor:
        queries = queries_BLD.unflatten(-1, (self.heads, -1)).transpose(1, 2)
        keys, values = keys_values
        mask = None if mask_BLM is None else mask_BLM.unsqueeze(1)
        return F.scaled_dot_product_attention(queries, keys, values, mask, is_causal=causal).transpose(1, 2).flatten(2)

    def _suits_kernel(self, queries_BKD: Tensor) -> bool:
        vectors, rest = divmod(queries_BKD.shape[2] // self.heads, LANES)
        return queries_BKD.is_cpu and queries_BKD.numel() >= _WORTH_A_KERNEL and vectors > 1 and not rest

    def attend_to_past(self, queries_BKD: Tensor, written: Tensor, past: "Past") -> Tensor:
        if self._suits_kernel(queries_BKD):
            from modeling.cpu.kernels.cached_attention import attend_to_past  # Numba is slow to import.

            return attend_to_past(queries_BKD, written, past.ancestors_BKL, past.length)
        return self.attend(queries_BKD, written[:, :, :, : past.length].flatten(3, 4), past.mask)

    def attend_to_memory(self, queries_BKD: Tensor, memory: Tensor, mask_B1M: Tensor) -> Tensor:
        if self._suits_kernel(queries_BKD):
            from modeling.cpu.kernels.cached_attention import attend_to_memory

            return attend_to_memory(queries_BKD, memory, mask_B1M)
        return self.attend(queries_BKD, memory, mask_B1M)

    def forward(
        self,
        x_TD: Tensor,
        layout: Sequences,
        keys_values: Tensor,
        mask_BM: Tensor | None,
        causal: bool = False,
    ) -> Tensor:
        mask_B1M = None if mask_BM is None else mask_BM.unsqueeze(1)
        return self.output(layout.pack(self.attend(layout.pad(self.query(x_TD)), keys_values, mask_B1M, causal)))


def _feed_forward(config: KobeConfig) -> nn.Module:
    return nn.Sequential(
        nn.LayerNorm(config.width),
        Linear(config.width, config.feed_forward),
        nn.ReLU(inplace=True),
        Linear(config.feed_forward, config.width),
    )


class EncoderLayer(nn.Module):
    def __init__(self, config: KobeConfig) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(config.width)
        self.attention = Attention(config)
        self.feed_forward = _feed_forward(config)
        self.dropout = Dropout(config.dropout)

    def forward(self, x_TD: Tensor, layout: Sequences) -> Tensor:
        normed_TD = self.norm(x_TD)
        keys_values = self.attention.keys_and_values(normed_TD, layout)
        x_TD = x_TD + self.dropout(self.attention(normed_TD, layout, keys_values, layout.mask_BL))
        return x_TD + self.dropout(self.feed_forward(x_TD))


class Encoder(nn.Module):
    def __init__(self, config: KobeConfig, layers: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(EncoderLayer(config) for _ in range(layers))
        self.norm = nn.LayerNorm(config.width)

    def forward(self, x_TD: Tensor, layout: Sequences) -> Tensor:
        for layer in self.layers:
            x_TD = layer(x_TD, layout)
        return self.norm(x_TD)


@dataclass
class LayerCache:
    """The keys and values that one decoder layer keeps between steps."""

    written: Tensor  # This holds those of the tokens so far, as 2 × B × H × L × K × d.
    memory: Tensor  # This is 2 × B × H × M × d, with one copy for all of a product's hypotheses.


@dataclass(frozen=True)
class Past:
    """Where in the cache each hypothesis's tokens lie, up to and with the newest."""

    ancestors_BKL: Tensor
    length: int

    @cached_property
    def mask(self) -> Tensor | None:
        """Returns the mask that hides what other hypotheses wrote, or None if there are no others."""
        places_K = torch.arange(self.ancestors_BKL.shape[1], device=self.ancestors_BKL.device)
        return (self.ancestors_BKL[:, :, : self.length, None] == places_K).flatten(2) if len(places_K) > 1 else None


class DecoderLayer(nn.Module):
    def __init__(self, config: KobeConfig) -> None:
        super().__init__()
        self.self_norm = nn.LayerNorm(config.width)
        self.self_attention = Attention(config)
        self.cross_norm = nn.LayerNorm(config.width)
        self.cross_attention = Attention(config)
        self.feed_forward = _feed_forward(config)
        self.dropout = Dropout(config.dropout)

    def forward(self, y_TD: Tensor, layout: Sequences, memory: Tensor, title: Sequences) -> Tensor:
        normed_TD = self.self_norm(y_TD)
        written = self.self_attention.keys_and_values(normed_TD, layout)
        # Padding follows the real tokens, so the causal mask already hides it.
        y_TD = y_TD + self.dropout(self.self_attention(normed_TD, layout, written, None, causal=True))
        source = self.cross_attention.keys_and_values(memory, title)
        y_TD = y_TD + self.dropout(self.cross_attention(self.cross_norm(y_TD), layout, source, title.mask_BL))
        return y_TD + self.dropout(self.feed_forward(y_TD))

    def step(self, y_RD: Tensor, cache: LayerCache, past: Past, mask_B1M: Tensor) -> Tensor:
        """Runs the layer for one new token of each hypothesis."""
        own, cross = self.self_attention, self.cross_attention
        by_product = (len(mask_B1M), -1, y_RD.shape[1])

        normed_RD = self.self_norm(y_RD)
        new = cache.written[:, :, :, past.length - 1].permute(1, 3, 0, 2, 4)
        new.copy_(own.key_value(normed_RD).view(new.shape))
        mixed_BKD = own.attend_to_past(own.query(normed_RD).view(by_product), cache.written, past)
        y_RD = y_RD + own.output(mixed_BKD.flatten(0, 1))

        queries_BKD = cross.query(self.cross_norm(y_RD)).view(by_product)
        y_RD = y_RD + cross.output(cross.attend_to_memory(queries_BKD, cache.memory, mask_B1M).flatten(0, 1))
        return y_RD + self.feed_forward(y_RD)
