from copy import deepcopy
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
import torch

from modeling.config import TrainConfig
from modeling.cpu.inference import optimize_for_inference
from modeling.kobe.batches import Sequences, Source
from modeling.kobe.config import DecodeConfig
from modeling.kobe.decoding.beam_state import STEPS_BETWEEN_SYNCS, forbid
from modeling.kobe.decoding.logits_processor import DecodeConstraints
from modeling.kobe.decoding.search import generate, sample_nucleus
from modeling.kobe.decoding.variants import GenerationRequest, generate_variants, overlap
from modeling.kobe.guard.claims import LearntTerms
from modeling.kobe.guard.editor import Editor, Guard
from modeling.kobe.product import ProductText
from modeling.kobe.tokenizer import BOS, EOS, NOTHING, SEPARATOR
from modeling.rows import Ragged
from modeling.training.distributed import DistributedContext
from modeling.training.sampler import BatchSampler, MemoryBlocks
from modeling.training.trainer import Trainer
from tests.modeling.toys import CPU, kobe_toy

CONFIG = DecodeConfig("beam", beams=3, min_tokens=2, max_tokens=9, no_repeat_ngram=3)
SEARCHES = ["greedy", "beam", "nucleus"]
DRAWS = torch.linspace(0, 1, 2**18)


@pytest.fixture(scope="module", params=[False, True], ids=["plain", "copying"])
def toy(request):
    """Returns a model and its rows. It is trained a little, so that texts differ and end at different lengths."""
    task, rows = kobe_toy(rows=12, copy=request.param)
    config = TrainConfig(epochs=25, batch_size=12, learning_rate=1e-2, patience=0)
    Trainer(task, BatchSampler(MemoryBlocks(rows), 12, 0), config, DistributedContext(CPU)).run(
        lambda _: None, lambda: None
    )
    return task.model.eval(), rows


def next_scores(model, row, text, config):
    """Scores the next token without a cache, by putting the whole text through the model again."""
    scores = model(Source.of(row, CPU), Sequences.of(Ragged.of([[BOS, *text]]), CPU))[-1].log_softmax(0).tolist()
    size = config.no_repeat_ngram
    seen = {tuple(text[at : at + size]) for at in range(len(text) - size + 1)}
    if len(text) == config.max_tokens:
        return {EOS: scores[EOS]}
    return {
        token: score
        for token, score in enumerate(scores)
        if token not in (BOS, SEPARATOR, NOTHING)
        and (token != EOS or len(text) >= config.min_tokens)
        and (*text, token)[-size:] not in seen
    }


def slow_beam_search(model, row, config):
    beams, ended = [(0.0, [])], []
    while beams and len(ended) < config.beams:
        grown = [
            (total + score, [*text, token])
            for total, text in beams
            for token, score in next_scores(model, row, text, config).items()
        ]
        grown.sort(reverse=True)
        ended += [(total / len(text), text[:-1]) for total, text in grown[: config.beams] if text[-1] == EOS]
        beams = [beam for beam in grown if beam[1][-1] != EOS][: config.beams]
    return max(ended)[1]


@pytest.mark.parametrize(("search", "beams"), [("greedy", 1), ("beam", 1), ("beam", 3), ("beam", 10)])
@pytest.mark.slow
def test_cached_batched_search_matches_a_slow_one(toy, search, beams):
    model, rows = toy
    config = replace(CONFIG, search=search, beams=beams)
    expected = [slow_beam_search(model, row, config) for row in rows.split(len(rows))]
    assert generate(model, rows, config) == expected
    assert len({len(text) for text in expected}) > 2


@pytest.mark.parametrize("search", SEARCHES)
def test_finished_products_that_linger_change_nothing(toy, search, monkeypatch):
    config = replace(CONFIG, search=search)
    expected = generate(*toy, config)
    monkeypatch.setattr("modeling.kobe.decoding.beam_state._WORTH_DROPPING", 1)
    assert generate(*toy, config) == expected


@pytest.mark.parametrize("search", SEARCHES)
def test_off_the_cpu_nothing_is_read_back_for_several_tokens(toy, search):
    """The meta device holds no values, so the first attempt to read one fails."""
    steps = []
    model = deepcopy(toy[0]).to("meta")
    model.decoder_norm.register_forward_hook(lambda *_: steps.append(1))
    with pytest.raises(RuntimeError, match="meta tensors"):
        generate(model, toy[1], replace(CONFIG, search=search))
    assert len(steps) == STEPS_BETWEEN_SYNCS


@pytest.mark.parametrize("int8", [False, True])
@pytest.mark.parametrize("search", SEARCHES)
def test_text_does_not_depend_on_batch_companions_or_order(toy, search, int8):
    model, rows = optimize_for_inference(deepcopy(toy[0]), int8), toy[1]
    config, seeds = replace(CONFIG, search=search), np.arange(len(rows))
    together = generate(model, rows, config, seeds)
    assert together == [generate(model, rows.take(seed), config, seed)[0] for seed in seeds[:, None]]
    assert together[::-1] == generate(model, rows.take(seeds[::-1]), config, seeds[::-1])


@pytest.mark.parametrize("search", SEARCHES)
def test_limits_hold_even_for_a_model_that_would_loop(search):
    task, rows = kobe_toy(rows=6)  # An untrained model repeats its last token for ever.
    model, config = task.model.eval(), replace(CONFIG, search=search, min_tokens=5, max_tokens=30, top_p=0.05)
    assert any(len(set(text)) < 5 for text in generate(model, rows, replace(config, no_repeat_ngram=0)))
    for text in generate(model, rows, config):
        trigrams = [tuple(text[at : at + 3]) for at in range(len(text) - 2)]
        assert 5 <= len(text) <= 30
        assert len(trigrams) == len(set(trigrams))


def test_a_hypothesis_may_end_when_blocking_leaves_nothing_else():
    config = DecodeConfig(min_tokens=9, no_repeat_ngram=1)
    scores = forbid(torch.zeros(2, 6), torch.tensor([[4, 5], [4, 4]]), config)
    assert scores.isfinite().nonzero().tolist() == [[0, EOS], [1, 5]]


def test_nucleus_sampling_draws_from_the_top_in_proportion():
    scores = torch.tensor([0.05, 0.5, 0.15, 0.3]).log().expand(len(DRAWS), 4)
    shares = sample_nucleus(scores, top_p=0.75, draws_B=DRAWS).bincount(minlength=4) / len(DRAWS)
    assert shares.tolist() == pytest.approx([0, 0.625, 0, 0.375], rel=0.005)


@pytest.mark.parametrize("chance", [1e-3, 1e-4])
def test_rare_tokens_are_drawn_as_often_as_they_should_be(chance):
    scores = torch.tensor([1 - 5 * chance, *[chance] * 5]).log().expand(len(DRAWS), 6)
    rare = sample_nucleus(scores, top_p=1, draws_B=DRAWS) > 0
    assert rare.float().mean().item() == pytest.approx(5 * chance, rel=0.06)


def test_rounding_that_reorders_equally_likely_tokens_does_not_change_a_sample():
    rounding = 1e-6 * torch.randn(2, 500, generator=torch.Generator().manual_seed(0))
    one, other = (
        sample_nucleus(each.expand(1000, -1), top_p=1, draws_B=torch.arange(1000) / 1000) for each in rounding
    )
    assert one.tolist() == other.tolist()
    assert len(one.unique()) > 400


def test_variants_begin_with_the_best_text_and_are_not_near_copies(toy):
    (model, rows), tokenizer = toy, kobe_toy()[0].tokenizer
    editor = Editor(Guard(LearntTerms()), ProductText("cap"), blocks_claims=False, tidies=False)

    def variants(seed):
        generations = [GenerationRequest(editor, 3 if at else 1, seed) for at in range(len(rows))]
        generate_variants(model, tokenizer, rows, CONFIG, generations)
        return [[each.text for each in generation.chosen] for generation in generations]

    assert [len(texts) for texts in variants(0)] == [1, *[3] * (len(rows) - 1)]
    assert [texts[0] for texts in variants(0)] == list(map(tokenizer.decode, generate(model, rows, CONFIG)))
    assert all(overlap(*pair) <= 0.6 for texts in variants(0) for pair in combinations(texts, 2))
    assert variants(0) != variants(1)


@pytest.mark.parametrize("search", SEARCHES)
def test_an_editor_that_refuses_nothing_changes_nothing_and_a_bonus_gets_a_value_said(toy, search):
    (model, rows), tokenizer, config = toy, kobe_toy()[0].tokenizer, replace(CONFIG, search=search)
    editor = Editor(
        Guard(LearntTerms()), ProductText(None, {"a": "麻帽"}), blocks_claims=False, tidies=False, banned=["x"]
    )

    def written(bonus):
        return generate(model, rows, config, None, [DecodeConstraints(editor, bonus)] * len(rows), tokenizer)

    assert written(0) == generate(model, rows, config)
    assert not all("麻帽" in tokenizer.decode(text) for text in written(0))
    assert all("麻帽" in tokenizer.decode(text) for text in written(30))
