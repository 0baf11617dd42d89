"""The state of a search that writes descriptions token by token.

Shapes: B products still being written, K hypotheses for each, R = B × K, L the longest text, V vocabulary.
Without a logits processor, only `retire` reads anything back from the device. A processor reads twice a token.
"""

import torch
from torch import Tensor

from modeling.kobe.backbones.generator import Generator
from modeling.kobe.batches import Source
from modeling.kobe.config import DecodeConfig
from modeling.kobe.decoding.logits_processor import LogitsProcessor
from modeling.kobe.tokenizer import BOS, EOS, NOTHING, SEPARATOR

STEPS_BETWEEN_SYNCS = 8  # This applies on a GPU, which runs ahead of Python until Python asks it something.
# Finished products are dropped once they are this fraction of the batch, since dropping copies the others' caches.
_WORTH_DROPPING = 1 / 8


class BeamState:
    """The hypotheses of a batch of products, with the decoder's cache and each product's best text so far."""

    def __init__(
        self, model: Generator, source: Source, config: DecodeConfig, hypotheses: int, processor: LogitsProcessor | None
    ) -> None:
        products = len(source.title.mask_BL)
        longest = config.max_tokens + 2
        self._decoder = model.start(source, hypotheses, longest)
        self._config = config
        self.processor = processor

        self._tokens_BKL = torch.full((products, hypotheses, longest), EOS, device=model.device)
        self._tokens_BKL[:, :, 0] = BOS
        self._chosen_BL = self._tokens_BKL[:, 0].clone()
        self._done_B = torch.zeros(products, dtype=torch.bool, device=model.device)
        self.products_B = torch.arange(products, device=model.device)
        self._products = list(range(products))  # This copy spares reading them from the device.
        self.length = 0
        self.texts: list[list[int]] = [[] for _ in range(products)]

    def next_log_probabilities(self) -> Tensor:
        """Returns the next token's log probabilities, B × K × V, with -inf for the tokens that may not come next."""
        at = self.length
        tokens_RL = self._tokens_BKL.flatten(0, 1)
        scores_RV = self._decoder.logits(tokens_RL[:, at], at).log_softmax(-1)
        scores_BKV = forbid(scores_RV, tokens_RL[:, 1 : at + 1], self._config).unflatten(0, self._tokens_BKL.shape[:2])
        if self.processor:
            self.processor.adjust(scores_BKV, self._products)
        return scores_BKV

    def best(self, scores_BKV: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """Returns each product's highest scores that its editor accepts, and their places among its K × V."""
        if self.processor:
            return self.processor.best(scores_BKV, self._products, count)
        return scores_BKV.flatten(1).topk(count) if count > 1 else scores_BKV.flatten(1).max(1, keepdim=True)

    def choose(self, where_B: Tensor, hypotheses_B1: Tensor | None = None) -> None:
        """Makes a hypothesis, as it stands, the text of each product that is in `where_B` and is not done."""
        tokens_BKL = self._tokens_BKL
        if hypotheses_B1 is not None:
            tokens_BKL = tokens_BKL.take_along_dim(hypotheses_B1.unsqueeze(2), 1)
        self._chosen_BL = torch.where((where_B & ~self._done_B).unsqueeze(1), tokens_BKL[:, 0], self._chosen_BL)

    def append(self, tokens_BK: Tensor, parents_BK: Tensor | None = None) -> None:
        """Adds a token to each hypothesis, which first takes over its parent's past if parents are given."""
        self.length += 1
        if parents_BK is not None:
            past = self._tokens_BKL[:, :, : self.length]
            past.copy_(past.take_along_dim(parents_BK.unsqueeze(2), 1))
            self._decoder.follow(parents_BK, self.length)
        if self.processor:
            self.processor.append(self._products, tokens_BK, parents_BK)
        self._tokens_BKL[:, :, self.length] = tokens_BK

    def retire(self, done_B: Tensor) -> Tensor | slice:
        """Marks these products as done, now and then drops all that are done, and returns the rows that remain."""
        self._done_B |= done_B
        if self.length > self._config.max_tokens:
            self._done_B.fill_(True)
        elif not done_B.is_cpu and self.length % STEPS_BETWEEN_SYNCS:
            return slice(None)
        if int(self._done_B.sum()) < _WORTH_DROPPING * len(done_B):
            return slice(None)

        finished = zip(self.products_B[self._done_B].tolist(), self._chosen_BL[self._done_B].tolist(), strict=True)
        for product, tokens in finished:
            self.texts[product] = tokens[1 : tokens.index(EOS)]
        going = (~self._done_B).nonzero().squeeze(1)
        self._keep(going)
        return going

    def _keep(self, rows: Tensor) -> None:
        self._decoder.keep(rows, self.length)
        self._tokens_BKL = self._tokens_BKL[rows]
        self._chosen_BL = self._chosen_BL[rows]
        self.products_B = self.products_B[rows]
        self._products = self.products_B.tolist()
        self._done_B = self._done_B[rows]


def forbid(scores_RV: Tensor, written: Tensor, config: DecodeConfig) -> Tensor:
    """Applies the length limits and n-gram blocking in place. A hypothesis with no way on may always end."""
    length = written.shape[1]
    size = config.no_repeat_ngram
    ending_R = scores_RV[:, EOS].clone()

    for token in (BOS, SEPARATOR, NOTHING):
        scores_RV[:, token].fill_(-torch.inf)
    if length < max(config.min_tokens or 0, 1):
        scores_RV[:, EOS].fill_(-torch.inf)
    if length >= config.max_tokens:
        scores_RV.fill_(-torch.inf)
    elif 0 < size <= length:
        ngrams = written.unfold(1, size, 1)
        would_repeat = (ngrams[:, :, :-1] == written[:, None, length - size + 1 :]).all(-1)
        scores_RV.scatter_(1, torch.where(would_repeat, ngrams[:, :, -1], BOS), -torch.inf)

    scores_RV[:, EOS] = torch.where(scores_RV.amax(1).isneginf(), ending_R, scores_RV[:, EOS])
    return scores_RV
