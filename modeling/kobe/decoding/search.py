"""Greedy, nucleus and beam search. A batch changes only the rounding of a product's scores.

Shapes: B unfinished products, K beams for each, V vocabulary.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor

from modeling.devices import on_device
from modeling.kobe.backbones.generator import Generator
from modeling.kobe.batches import Source
from modeling.kobe.config import DecodeConfig
from modeling.kobe.decoding.beam_state import BeamState
from modeling.kobe.decoding.logits_processor import DecodeConstraints, LogitsProcessor
from modeling.kobe.tokenizer import EOS, TextTokenizer
from modeling.rows import Rows
from modeling.seeded import seeded_hash, seeded_uniform

_HYPOTHESES_AT_ONCE = 256
_FIRST = 1e9  # This score puts a token before all others.
_NOISE_ROWS = 2**18


@torch.inference_mode()
def generate(
    model: Generator,
    rows: Rows,
    config: DecodeConfig,
    seeds: np.ndarray | None = None,
    constraints: Sequence[DecodeConstraints] = (),
    tokenizer: TextTokenizer | None = None,
) -> list[list[int]]:
    """Returns each row's description, as tokens.

    The `seeds` drive nucleus sampling. They and any `constraints` have one entry for each row.
    """
    seeds = np.zeros(len(rows), np.int64) if seeds is None else seeds
    hypotheses = config.beams if config.search == "beam" else 1
    at_once = max(1, _HYPOTHESES_AT_ONCE // hypotheses)

    texts: list[list[int]] = []
    for start in range(0, len(rows), at_once):
        part = np.arange(start, min(start + at_once, len(rows)))
        processor = None
        if tokenizer and any(each.is_active for each in constraints[start : start + at_once]):
            processor = LogitsProcessor(constraints[start : start + at_once], tokenizer)
        state = BeamState(model, Source.of(rows.take(part), model.device), config, hypotheses, processor)
        if config.search == "beam":
            texts += _beam_search(state, config)
        elif config.search == "nucleus":
            texts += _nucleus_search(state, config, seeds[part])
        else:
            texts += _single_path(state, partial(_likeliest, state))
    return texts


def _likeliest(state: BeamState, scores_BV: Tensor) -> Tensor:
    return state.best(scores_BV.unsqueeze(1), 1)[1].squeeze(1)


def _single_path(state: BeamState, pick: Callable[[Tensor], Tensor]) -> list[list[int]]:
    """Writes one hypothesis for each product, with `pick` choosing every token."""
    while len(state.products_B):
        tokens_B = pick(state.next_log_probabilities().squeeze(1))
        ended_B = tokens_B == EOS
        state.choose(ended_B)
        state.append(tokens_B.unsqueeze(1))
        state.retire(ended_B)
    return state.texts


def _nucleus_search(state: BeamState, config: DecodeConfig, seeds: np.ndarray) -> list[list[int]]:
    # Each product has its own stream of random numbers, so the others in its batch cannot use any up.
    uniform = seeded_uniform(seeds[:, None], np.arange(config.max_tokens + 1))
    draws = on_device(uniform.astype(np.float32), state.products_B.device)

    def sample(scores_BV: Tensor) -> Tensor:
        tokens_B = sample_nucleus(scores_BV / config.temperature, config.top_p, draws[state.products_B, state.length])
        if not state.processor:
            return tokens_B
        # The sample is put first, so it is taken unless it is refused.
        return _likeliest(state, scores_BV.scatter(1, tokens_B.unsqueeze(1), _FIRST))

    return _single_path(state, sample)


def sample_nucleus(scores_BV: Tensor, top_p: float, draws_B: Tensor) -> Tensor:
    """Samples among the fewest likeliest tokens that hold `top_p` of the probability, by the Gumbel-max trick.

    A token's noise goes by its id and not by its rank, since rounding often swaps two tokens that are equally likely.
    """
    chances_BV = scores_BV.softmax(1)
    ranked_BV = chances_BV.sort(1, descending=True).values
    least_B1 = ranked_BV.masked_fill(ranked_BV.cumsum(1) - ranked_BV >= top_p, 1).amin(1, keepdim=True)
    noise_BV = _gumbel_noise(scores_BV.shape[1], scores_BV.device)[(draws_B * _NOISE_ROWS).long()]
    return (scores_BV + noise_BV).masked_fill_(chances_BV < least_B1, -torch.inf).argmax(1)


@cache
def _gumbel_noise(tokens: int, device: torch.device) -> Tensor:
    """Returns rows of noise for a draw to choose among. They are overlapping views of one sequence, to save memory.

    The sequence is even quantiles in a shuffled order. A random one would favour or neglect all rare tokens alike.
    """
    ranks = seeded_hash(np.arange(_NOISE_ROWS + tokens)).argsort()
    noise = -np.log(-np.log((ranks + 0.5) / len(ranks)))
    return on_device(noise.astype(np.float32), device).unfold(0, tokens, 1)


def _beam_search(state: BeamState, config: DecodeConfig) -> list[list[int]]:
    """Returns each product's best text. A product is done once K hypotheses have ended, or none can go on."""
    beams = config.beams
    products = len(state.products_B)
    device = state.products_B.device
    totals_BK = torch.full((products, beams), -torch.inf, device=device)
    best_B = totals_BK[:, 0].clone()
    ended_B = torch.zeros(products, device=device)
    totals_BK[:, 0].fill_(0)  # All beams start alike, so only one may count.

    while len(totals_BK):
        scores_BKV = state.next_log_probabilities().add_(totals_BK.unsqueeze(2))
        # Of the best 2K continuations at most K end, so K always remain to go on.
        totals, places = state.best(scores_BKV, 2 * beams)
        parents, tokens = places // scores_BKV.shape[2], places % scores_BKV.shape[2]

        endings_BK = totals.masked_fill(tokens != EOS, -torch.inf)[:, :beams]
        ending_B, place_B = (endings_BK / (state.length + 1) ** config.length_penalty).max(1)
        state.choose(ending_B > best_B, parents.gather(1, place_B.unsqueeze(1)))
        best_B = best_B.maximum(ending_B)
        ended_B = ended_B + endings_BK.isfinite().sum(1)

        totals_BK, kept = totals.masked_fill(tokens == EOS, -torch.inf).topk(beams)
        state.append(tokens.gather(1, kept), parents.gather(1, kept))
        going = state.retire((ended_B >= beams) | totals_BK[:, 0].isneginf())
        totals_BK, best_B, ended_B = totals_BK[going], best_B[going], ended_B[going]
    return state.texts
