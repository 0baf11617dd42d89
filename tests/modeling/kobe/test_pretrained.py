from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from modeling import hub
from modeling.cpu.inference import optimize_for_inference
from modeling.cpu.linear import HAS_ONEDNN
from modeling.errors import PretrainedError
from modeling.kobe.backbones.pretrained import copy_backbone
from modeling.kobe.batches import Source, teacher_forcing
from modeling.kobe.config import DecodeConfig, KobeConfig
from modeling.kobe.decoding.logits_processor import DecodeConstraints, LogitsProcessor
from modeling.kobe.decoding.search import generate
from modeling.kobe.guard.claims import LearntTerms
from modeling.kobe.guard.editor import Editor, Guard
from modeling.kobe.product import ProductText
from modeling.kobe.stored import new_model
from modeling.kobe.tokenizer import FIRST_BYTE
from modeling.manifest import write_json
from tests.backbones import FAMILIES, write_backbone
from tests.modeling.kobe.test_search import slow_beam_search
from tests.modeling.toys import CPU
from tests.support import needs_model

FLAN = "google/flan-t5-small"
TITLES = ["red cap", "navy jacket with clean lines", "grey satchel", "a", "green backpack for any trip", "cream cap"]


def built(source, folder):
    copy_backbone(str(source), folder, folder / "weights")
    write_json(folder / "labels.json", {"aspects": ["a", "b"], "user_categories": ["0"]})
    model, inputs = new_model(KobeConfig("full", backbone=str(source), dropout=0), folder)
    model.load_state_dict(load_file(folder / "weights"), strict=False)
    rows = inputs.encode(TITLES, ["a", "b"] * 3, ["0"] * 6, [["A brand of goods made with quilting."], []] * 3)
    return model.eval(), inputs, rows


@pytest.mark.parametrize("family", [*FAMILIES, pytest.param(FLAN, marks=[needs_model(FLAN), pytest.mark.slow])])
def test_it_starts_as_its_backbone(family, tmp_path):
    source = hub.locate(FLAN) if family == FLAN else write_backbone(tmp_path / "source", family)
    (model, inputs, rows), backbone = built(source, tmp_path), hub.load_encoder_decoder(source)
    tokenizer, targets = hub.load_tokenizer(source), inputs.targets(TITLES[::-1])
    with torch.no_grad():
        ours = model(Source.of(rows, CPU), teacher_forcing(targets, CPU)[0]).split((targets.lengths - 1).tolist())
        for at, title in enumerate(TITLES):
            read = tokenizer(title, return_tensors="pt")["input_ids"]
            labels = tokenizer(text_target=TITLES[-1 - at], return_tensors="pt")["input_ids"]
            end = labels[0].tolist().index(backbone.config.eos_token_id) + 1
            theirs = backbone(read, labels=labels).logits[0, end - len(ours[at]) : end]
            words = [token for token, spelling in enumerate(inputs.tokenizer.spellings) if spelling]
            columns = [backbone.config.eos_token_id, *(token - FIRST_BYTE for token in words)]
            torch.testing.assert_close(ours[at][:, [1, *words]], theirs[:, columns], atol=2e-3, rtol=1e-3)
    assert [inputs.tokenizer.decode(target).strip() for target in targets.tolist()] == TITLES[::-1]


@pytest.mark.parametrize("family", FAMILIES)
def test_cached_search_matches_the_slow_one(family, tmp_path):
    model, _, rows = built(write_backbone(tmp_path / "source", family), tmp_path)
    model.output.bias[1] += 1  # This makes texts end at different lengths.
    config = DecodeConfig(beams=3, min_tokens=1, max_tokens=6, no_repeat_ngram=2)
    with torch.no_grad():
        expected = [slow_beam_search(model, row, config) for row in rows.split(len(rows))]
    assert generate(optimize_for_inference(model), rows, config) == expected
    seeds, sampling = np.arange(len(rows)), replace(config, search="nucleus")
    assert generate(model, rows, sampling, seeds) == [
        generate(model, rows.take(s), sampling, s)[0] for s in seeds[:, None]
    ]


@pytest.mark.skipif(not HAS_ONEDNN, reason="int8 is for x86 processors")
@pytest.mark.parametrize("family", FAMILIES)
def test_int8_rounds_a_backbones_logits_a_little_and_decodes_from_them(family, tmp_path):
    exact, inputs, rows = built(write_backbone(tmp_path / "source", family), tmp_path)
    rounded = optimize_for_inference(deepcopy(exact), int8=True)
    source, (written, _) = Source.of(rows, CPU), teacher_forcing(inputs.targets(TITLES), CPU)
    words = [token for token, spelling in enumerate(inputs.tokenizer.spellings) if spelling]
    greedy = DecodeConfig("greedy", beams=1, min_tokens=1, max_tokens=6, no_repeat_ngram=2)

    with torch.no_grad():
        expected, found = (model(source, written)[:, words] for model in (exact, rounded))
        assert 1e-3 < (found - expected).norm() / expected.norm() < 0.1
        slowly = [slow_beam_search(rounded, row, greedy) for row in rows.split(len(rows))]
    assert generate(rounded, rows, greedy) == slowly


@pytest.mark.parametrize("family", ["mt5", "mbart", "mbart-50"])
def test_sentinels_and_language_codes_are_never_written(family, tmp_path):
    source = write_backbone(tmp_path / "source", family)
    model, inputs, _ = built(source, tmp_path)
    token = FIRST_BYTE + hub.load_tokenizer(source).get_vocab()["▁<extra_id_0>" if family == "mt5" else "de_DE"]
    assert inputs.tokenizer.decode([token]) == ""
    assert model.output.bias[token] < -40


def test_wordpiece_keeps_numbers_whole_and_puts_no_space_beside_chinese(tmp_path):
    _, inputs, _ = built(write_backbone(tmp_path / "source", "chinese-bart"), tmp_path)
    texts = [
        "电池容量1.5mAh，约为1,200mAh",
        "6.1英寸4K屏幕（USB3.0/Type-C）比例16:9",
        "100%纯棉T恤,颜色:red",
        "A red T-shirt, 100% cotton. Men's fit: 2 cm",
    ]
    assert [inputs.tokenizer.decode(tokens) for tokens in inputs.tokenizer.encode(texts)] == texts


@pytest.mark.parametrize(("title", "is_accepted"), [("电池1.5mAh", True), ("电池5mAh", False)])
def test_the_guard_reads_wordpiece_as_it_is_published(tmp_path, title, is_accepted):
    _, inputs, _ = built(write_backbone(tmp_path / "source", "chinese-bart"), tmp_path)
    editor = Editor(Guard(LearntTerms()), ProductText(title))
    processor = LogitsProcessor([DecodeConstraints(editor)], inputs.tokenizer)
    accepted = []
    for token in inputs.tokenizer.encode(["容量1.5mAh。"])[0]:
        accepted.append(processor.accepts(0, 0, token))
        processor.append([0], torch.tensor([[token]]), None)
    assert all(accepted) == is_accepted


def test_weights_that_are_only_pickled_are_refused_with_the_way_to_convert_them(tmp_path):
    source = write_backbone(tmp_path / "source", "t5")
    torch.save(load_file(source / "model.safetensors"), source / "pytorch_model.bin")
    (source / "model.safetensors").unlink()
    with pytest.raises(PretrainedError, match=r"save_pretrained\(FOLDER\)"):
        copy_backbone(str(source), tmp_path, tmp_path / "weights")


def test_an_encoder_alone_is_refused(encoder, tmp_path):
    with pytest.raises(PretrainedError, match="T5 or BART family"):
        copy_backbone(str(encoder), tmp_path, tmp_path / "weights")
