"""Descriptions being written token by token, with the key-value cache that makes each step cheap.

Shapes: B products still being written, K hypotheses for each, R = B × K, L the longest text, V vocabulary.
Only `retire` reads anything back from the device.
"""

from typing import cast

import torch
from torch import Tensor

from modeling.kobe.batches import Source
from modeling.kobe.config import DecodeConfig
from modeling.kobe.layers import DecoderLayer, LayerCache
from modeling.kobe.model import Kobe
from modeling.kobe.tokenizer import BOS, EOS, NOTHING, SEPARATOR

STEPS_BETWEEN_LOOKS = 8  # on a GPU, which runs ahead of Python until Python asks it something
_WORTH_DROPPING = 1 / 8  # of the products: dropping any copies the others' caches


class Drafts:
    def __init__(self, model: Kobe, source: Source, config: DecodeConfig, hypotheses: int = 1) -> None:
        self._model, self._config = model, config
        self._layers = cast(list[DecoderLayer], list(model.decoder_layers))
        products, longest, heads = len(source.title.mask_BL), config.max_tokens + 2, model.config.heads
        memory = model.encode(source)
        self._caches = [
            LayerCache(
                memory.new_empty(2, products, heads, longest, hypotheses, model.config.width // heads),
                layer.cross_attention.keys_and_values(memory, source.title).contiguous(),
            )
            for layer in self._layers
        ]
        self._title_mask_B1M = source.title.mask_BL.unsqueeze(1)
        self._positions_L = torch.arange(longest, device=model.device)
        self._places_K = torch.arange(hypotheses, device=model.device)
        # Where in the cache each hypothesis's past lies. Beams swap pasts at every step, and nothing is copied.
        self._ancestors_BKL = self._places_K[:, None].repeat(products, 1, longest)
        self._tokens_BKL = torch.full_like(self._ancestors_BKL, EOS)
        self._tokens_BKL[:, :, 0] = BOS
        self._chosen_BL = self._tokens_BKL[:, 0].clone()
        self._done_B = torch.zeros(products, dtype=torch.bool, device=model.device)
        self.products_B = torch.arange(products, device=model.device)
        self.length = 0
        self.texts: list[list[int]] = [[] for _ in range(products)]

    def next_log_probabilities(self) -> Tensor:
        """B × K × V, with -inf for the tokens that may not come next."""
        at, tokens_RL = self.length, self._tokens_BKL.flatten(0, 1)
        y_RD = self._model.embed(tokens_RL[:, at], self._positions_L[at : at + 1])
        own_past = None
        if len(self._places_K) > 1:
            own_past = (self._ancestors_BKL[:, :, : at + 1, None] == self._places_K).flatten(2)
        for layer, cache in zip(self._layers, self._caches, strict=True):
            y_RD = layer.step(y_RD, at, cache, own_past, self._title_mask_B1M)
        scores_RV = forbid(self._model.logits(y_RD).log_softmax(-1), tokens_RL[:, 1 : at + 1], self._config)
        return scores_RV.unflatten(0, (-1, len(self._places_K)))

    def choose(self, where_B: Tensor, hypotheses_B1: Tensor | None = None) -> None:
        """Make a hypothesis, as it stands, the text of each of these products that is not done."""
        tokens_BKL = self._tokens_BKL
        if hypotheses_B1 is not None:
            tokens_BKL = tokens_BKL.take_along_dim(hypotheses_B1.unsqueeze(2), 1)
        self._chosen_BL = torch.where((where_B & ~self._done_B).unsqueeze(1), tokens_BKL[:, 0], self._chosen_BL)

    def append(self, tokens_BK: Tensor, parents_BK: Tensor | None = None) -> None:
        self.length += 1
        if parents_BK is not None:
            for past in (self._tokens_BKL[:, :, : self.length], self._ancestors_BKL[:, :, : self.length]):
                past.copy_(past.take_along_dim(parents_BK.unsqueeze(2), 1))
        self._tokens_BKL[:, :, self.length] = tokens_BK

    def retire(self, done_B: Tensor) -> Tensor | slice:
        """Mark these products as done, and now and then drop all such. Gives the rows that remain."""
        self._done_B |= done_B
        if self.length > self._config.max_tokens:
            self._done_B.fill_(True)
        elif not done_B.is_cpu and self.length % STEPS_BETWEEN_LOOKS:
            return slice(None)
        if int(self._done_B.sum()) < _WORTH_DROPPING * len(done_B):
            return slice(None)
        finished = zip(self.products_B[self._done_B].tolist(), self._chosen_BL[self._done_B].tolist(), strict=True)
        for product, tokens in finished:
            self.texts[product] = tokens[1 : tokens.index(EOS)]
        self._keep(going := (~self._done_B).nonzero().squeeze(1))
        return going

    def _keep(self, rows: Tensor) -> None:
        for cache in self._caches:
            written = cache.written[:, :, :, : self.length].index_select(1, rows)
            cache.written, cache.memory = cache.written[:, : len(rows)], cache.memory.index_select(1, rows)
            cache.written[:, :, :, : self.length] = written
        self._tokens_BKL, self._ancestors_BKL = self._tokens_BKL[rows], self._ancestors_BKL[rows]
        self._title_mask_B1M, self._chosen_BL = self._title_mask_B1M[rows], self._chosen_BL[rows]
        self.products_B, self._done_B = self.products_B[rows], self._done_B[rows]


def forbid(scores_RV: Tensor, written: Tensor, config: DecodeConfig) -> Tensor:
    """Apply the length limits and n-gram blocking in place. A hypothesis with no way on may always end."""
    length, size = written.shape[1], config.no_repeat_ngram
    ending_R = scores_RV[:, EOS].clone()
    too_short = length < max(config.min_tokens or 0, 1)
    for token in (BOS, SEPARATOR, NOTHING, *[EOS] * too_short):
        scores_RV[:, token].fill_(-torch.inf)
    if length >= config.max_tokens:
        scores_RV.fill_(-torch.inf)
    elif 0 < size <= length:
        ngrams = written.unfold(1, size, 1)
        would_repeat = (ngrams[:, :, :-1] == written[:, None, length - size + 1 :]).all(-1)
        scores_RV.scatter_(1, torch.where(would_repeat, ngrams[:, :, -1], BOS), -torch.inf)
    scores_RV[:, EOS] = torch.where(scores_RV.amax(1).isneginf(), ending_R, scores_RV[:, EOS])
    return scores_RV
