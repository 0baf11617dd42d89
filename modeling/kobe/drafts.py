"""Descriptions being written token by token, with the key-value cache that makes each step cheap.

Shapes: B unfinished products, K hypotheses for each, R = B × K, V vocabulary.
"""

from typing import cast

import torch
from torch import Tensor

from modeling.kobe.batches import Source
from modeling.kobe.config import DecodeConfig
from modeling.kobe.layers import DecoderLayer, LayerCache
from modeling.kobe.model import Kobe
from modeling.kobe.tokenizer import BOS, EOS, NOTHING, SEPARATOR


class Drafts:
    def __init__(self, model: Kobe, source: Source, config: DecodeConfig, hypotheses: int = 1) -> None:
        self._model, self._config = model, config
        self._layers = cast(list[DecoderLayer], list(model.decoder_layers))
        self._mask_BM = source.title.mask_BL
        rows, heads = len(self._mask_BM) * hypotheses, model.config.heads
        memory = model.encode(source)
        self._caches = [
            LayerCache(
                memory.new_empty(2, rows, heads, config.max_tokens + 1, model.config.width // heads),
                layer.cross_attention.keys_and_values(memory, source.title).contiguous(),
            )
            for layer in self._layers
        ]
        self.products_B = torch.arange(len(self._mask_BM), device=model.device)
        self.tokens = torch.full((rows, 1), BOS, device=model.device)

    @property
    def length(self) -> int:
        return self.tokens.shape[1] - 1

    def next_log_probabilities(self) -> Tensor:
        """R × V, with -inf for the tokens that may not come next."""
        last_R = self.tokens[:, -1]
        y_RD = self._model.embed(last_R, last_R.new_full((1,), self.length))
        for layer, cache in zip(self._layers, self._caches, strict=True):
            y_RD = layer.step(y_RD, self.length, cache, self._mask_BM)
        return forbid(self._model.logits(y_RD).float().log_softmax(-1), self.tokens[:, 1:], self._config)

    def append(self, tokens_R: Tensor) -> None:
        self.tokens = torch.cat([self.tokens, tokens_R.unsqueeze(1)], 1)

    def select(self, rows_R: Tensor, products_B: Tensor) -> None:
        """Go on with these hypotheses of these products only. Call it before `append`."""
        filled = self.length + 1
        moved = (rows_R != torch.arange(len(rows_R), device=rows_R.device)).nonzero().squeeze(1)
        finished_some = len(products_B) < len(self.products_B)
        for cache in self._caches:
            written = cache.written[:, :, :, :filled]
            written.index_copy_(1, moved, written.index_select(1, rows_R[moved]))
            if finished_some:
                cache.written, cache.memory = cache.written[:, : len(rows_R)], cache.memory[:, products_B]
        self.tokens = self.tokens[rows_R]
        self.products_B, self._mask_BM = self.products_B[products_B], self._mask_BM[products_B]


def forbid(scores_RV: Tensor, written: Tensor, config: DecodeConfig) -> Tensor:
    """Apply the length limits and n-gram blocking in place. A hypothesis with no way on may always end."""
    length, size = written.shape[1], config.no_repeat_ngram
    ending_R = scores_RV[:, EOS].clone()
    scores_RV[:, [BOS, SEPARATOR, NOTHING]] = -torch.inf
    if length < max(config.min_tokens or 0, 1):
        scores_RV[:, EOS] = -torch.inf
    if length >= config.max_tokens:
        scores_RV.fill_(-torch.inf)
    elif 0 < size <= length:
        ngrams = written.unfold(1, size, 1)
        would_repeat = (ngrams[:, :, :-1] == written[:, None, length - size + 1 :]).all(-1)
        scores_RV.scatter_(1, torch.where(would_repeat, ngrams[:, :, -1], BOS), -torch.inf)
    scores_RV[:, EOS] = torch.where(scores_RV.amax(1).isneginf(), ending_R, scores_RV[:, EOS])
    return scores_RV
