"""Greedy, nucleus and beam search. A product's text never depends on the others in its batch.

Shapes: B unfinished products, K beams for each, V vocabulary.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from modeling.kobe.batches import Source
from modeling.kobe.config import DecodeConfig
from modeling.kobe.drafts import Drafts
from modeling.kobe.model import Kobe
from modeling.kobe.tokenizer import EOS
from modeling.rows import Rows
from modeling.seeded import seeded_uniform

_HYPOTHESES_AT_ONCE = 256


@torch.inference_mode()
def generate(model: Kobe, rows: Rows, config: DecodeConfig, seeds: np.ndarray | None = None) -> list[list[int]]:
    """Each row's description, as tokens. `seeds`, one for each row, drive nucleus sampling."""
    seeds = np.zeros(len(rows), np.int64) if seeds is None else seeds
    at_once = max(1, _HYPOTHESES_AT_ONCE // (config.beams if config.search == "beam" else 1))
    texts: list[list[int]] = []
    for start in range(0, len(rows), at_once):
        part = np.arange(start, min(start + at_once, len(rows)))
        source = Source.of(rows.take(part), model.device)
        if config.search == "beam":
            texts += _beam_search(Drafts(model, source, config, config.beams), config)
        elif config.search == "nucleus":
            texts += _nucleus_search(Drafts(model, source, config), config, seeds[part])
        else:
            texts += _single_path(Drafts(model, source, config), lambda scores_BV: scores_BV.argmax(1))
    return texts


def _single_path(drafts: Drafts, choose: Callable[[Tensor], Tensor]) -> list[list[int]]:
    texts: list[list[int]] = [[] for _ in drafts.products_B]
    while len(drafts.products_B):
        tokens_B = choose(drafts.next_log_probabilities())
        if (ended_B := tokens_B == EOS).any():
            for product, text in zip(drafts.products_B[ended_B].tolist(), drafts.tokens[ended_B, 1:], strict=True):
                texts[product] = text.tolist()
            going = (~ended_B).nonzero().squeeze(1)
            drafts.select(going, going)
            tokens_B = tokens_B[going]
        drafts.append(tokens_B)
    return texts


def _nucleus_search(drafts: Drafts, config: DecodeConfig, seeds: np.ndarray) -> list[list[int]]:
    # Each product has its own stream of random numbers, so its companions cannot use any up.
    uniform = seeded_uniform(seeds[:, None], np.arange(config.max_tokens + 1))
    draws = torch.as_tensor(uniform, dtype=torch.float32, device=drafts.tokens.device)

    def sample(scores_BV: Tensor) -> Tensor:
        return sample_nucleus(scores_BV / config.temperature, config.top_p, draws[drafts.products_B, drafts.length])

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
    beams, device = config.beams, drafts.tokens.device
    ended: list[list[tuple[float, list[int]]]] = [[] for _ in drafts.products_B]
    totals_BK = torch.full((len(ended), beams), -torch.inf, device=device)
    totals_BK[:, 0] = 0  # all beams start alike, so only one may count
    while len(totals_BK):
        scores_BKV = drafts.next_log_probabilities().unflatten(0, (-1, beams)) + totals_BK.unsqueeze(2)
        # Of the best 2K continuations at most K end, so K always remain to go on.
        best, places = scores_BKV.flatten(1).topk(2 * beams)
        first_rows = torch.arange(len(best), device=device).unsqueeze(1) * beams
        parents, tokens = first_rows + places // scores_BKV.shape[2], places % scores_BKV.shape[2]
        products = drafts.products_B.tolist()
        for row, place in ((tokens == EOS) & best.isfinite())[:, :beams].nonzero().tolist():
            score = best[row, place].item() / (drafts.length + 1) ** config.length_penalty
            ended[products[row]].append((score, drafts.tokens[parents[row, place], 1:].tolist()))
        totals_BK, kept = best.masked_fill(tokens == EOS, -torch.inf).topk(beams)
        unfinished_B = torch.tensor([len(ended[product]) < beams for product in products], device=device)
        going = (unfinished_B & totals_BK[:, 0].isfinite()).nonzero().squeeze(1)
        drafts.select(parents.gather(1, kept)[going].flatten(), going)
        drafts.append(tokens.gather(1, kept)[going].flatten())
        totals_BK = totals_BK[going]
    return [max(hypotheses)[1] for hypotheses in ended]
