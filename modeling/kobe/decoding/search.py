"""Greedy, nucleus and beam search. A product's text never depends on the others in its batch.

Shapes: B unfinished products, K beams for each, V vocabulary.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from modeling.devices import on_device
from modeling.kobe.backbones.generator import Writer
from modeling.kobe.batches import Source
from modeling.kobe.config import DecodeConfig
from modeling.kobe.decoding.beam_state import Drafts
from modeling.kobe.decoding.logits_processor import Brief, Steering
from modeling.kobe.tokenizer import EOS, TextTokenizer
from modeling.rows import Rows
from modeling.seeded import seeded_uniform

_HYPOTHESES_AT_ONCE = 256
_FIRST = 1e9


@torch.inference_mode()
def generate(
    model: Writer,
    rows: Rows,
    config: DecodeConfig,
    seeds: np.ndarray | None = None,
    briefs: Sequence[Brief] = (),
    tokenizer: TextTokenizer | None = None,
) -> list[list[int]]:
    """Each row's description, as tokens. `seeds` drive nucleus sampling. They and any `briefs` are one a row."""
    seeds = np.zeros(len(rows), np.int64) if seeds is None else seeds
    hypotheses = config.beams if config.search == "beam" else 1
    at_once = max(1, _HYPOTHESES_AT_ONCE // hypotheses)
    texts: list[list[int]] = []
    for start in range(0, len(rows), at_once):
        part = np.arange(start, min(start + at_once, len(rows)))
        steering = None
        if tokenizer and any(brief.steers for brief in briefs[start : start + at_once]):
            steering = Steering(briefs[start : start + at_once], tokenizer)
        drafts = Drafts(model, Source.of(rows.take(part), model.device), config, hypotheses, steering)
        if config.search == "beam":
            texts += _beam_search(drafts, config)
        elif config.search == "nucleus":
            texts += _nucleus_search(drafts, config, seeds[part])
        else:
            texts += _single_path(drafts, partial(_likeliest, drafts))
    return texts


def _likeliest(drafts: Drafts, scores_BV: Tensor) -> Tensor:
    return drafts.best(scores_BV.unsqueeze(1), 1)[1].squeeze(1)


def _single_path(drafts: Drafts, pick: Callable[[Tensor], Tensor]) -> list[list[int]]:
    while len(drafts.products_B):
        tokens_B = pick(drafts.next_log_probabilities().squeeze(1))
        drafts.choose(ended_B := tokens_B == EOS)
        drafts.append(tokens_B.unsqueeze(1))
        drafts.retire(ended_B)
    return drafts.texts


def _nucleus_search(drafts: Drafts, config: DecodeConfig, seeds: np.ndarray) -> list[list[int]]:
    # Each product has its own stream of random numbers, so its companions cannot use any up.
    uniform = seeded_uniform(seeds[:, None], np.arange(config.max_tokens + 1))
    draws = on_device(uniform.astype(np.float32), drafts.products_B.device)

    def sample(scores_BV: Tensor) -> Tensor:
        tokens_B = sample_nucleus(scores_BV / config.temperature, config.top_p, draws[drafts.products_B, drafts.length])
        if not drafts.steering:
            return tokens_B
        return _likeliest(
            drafts, scores_BV.scatter(1, tokens_B.unsqueeze(1), _FIRST)
        )  # the sample, unless it is refused

    return _single_path(drafts, sample)


def sample_nucleus(scores_BV: Tensor, top_p: float, draws_B: Tensor) -> Tensor:
    """Sample among the fewest likeliest tokens that hold `top_p` of the probability."""
    chances_BV, tokens_BV = scores_BV.softmax(1).sort(dim=1, descending=True, stable=True)
    inside_BV = chances_BV.cumsum(1) - chances_BV < top_p
    reach_BV = (chances_BV * inside_BV).cumsum(1)
    picks_B1 = (reach_BV < draws_B.unsqueeze(1) * reach_BV[:, -1:]).sum(1, keepdim=True)
    return tokens_BV.gather(1, picks_B1).squeeze(1)


def _beam_search(drafts: Drafts, config: DecodeConfig) -> list[list[int]]:
    """A product is done once K hypotheses have ended, or none can go on."""
    beams, products, device = config.beams, len(drafts.products_B), drafts.products_B.device
    totals_BK = torch.full((products, beams), -torch.inf, device=device)
    best_B, ended_B = totals_BK[:, 0].clone(), torch.zeros(products, device=device)
    totals_BK[:, 0].fill_(0)  # all beams start alike, so only one may count
    while len(totals_BK):
        scores_BKV = drafts.next_log_probabilities().add_(totals_BK.unsqueeze(2))
        # Of the best 2K continuations at most K end, so K always remain to go on.
        totals, places = drafts.best(scores_BKV, 2 * beams)
        parents, tokens = places // scores_BKV.shape[2], places % scores_BKV.shape[2]
        endings_BK = totals.masked_fill(tokens != EOS, -torch.inf)[:, :beams]
        ending_B, place_B = (endings_BK / (drafts.length + 1) ** config.length_penalty).max(1)
        drafts.choose(ending_B > best_B, parents.gather(1, place_B.unsqueeze(1)))
        best_B, ended_B = best_B.maximum(ending_B), ended_B + endings_BK.isfinite().sum(1)
        totals_BK, kept = totals.masked_fill(tokens == EOS, -torch.inf).topk(beams)
        drafts.append(tokens.gather(1, kept), parents.gather(1, kept))
        going = drafts.retire((ended_B >= beams) | totals_BK[:, 0].isneginf())
        totals_BK, best_B, ended_B = totals_BK[going], best_B[going], ended_B[going]
    return drafts.texts
