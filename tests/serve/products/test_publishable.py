"""Tests the guard and copying, on a shop whose every description claims what its title does not say."""

import random

import pytest
import torch

from modeling.cpu.linear import HAS_ONEDNN
from modeling.kobe.batches import Source, teacher_forcing
from serve.predictors import load_predictor
from serve.schemas import DescribeRequest, ModelId
from tests.backbones import write_backbone
from tests.support import CPU, ask, evaluate, load, needs_model, train_without_ray, write
from tests.workflows.saving import opened
from workflows.products.demo_data import brands

ITEMS = {"香插": "a", "花瓶": "b", "台灯": "c"}
ENDINGS = {"a": "造型简约，是最佳选择。", "b": "手感细腻，很有质感。", "c": "使用方便，非常耐用。"}


def write_boastful_shop(folder, count=900, seed=0):
    chance, lines = random.Random(seed), ["title,description,aspect,材质"]
    for _ in range(count):
        brand = "".join(chance.sample([chr(0x5400 + at) for at in range(300)], 3))
        item, material = chance.choice(list(ITEMS)), chance.choice(["水泥", "陶瓷", "玻璃"])
        said = chance.choices(["牛皮", material, "好料"], [6, 3, 1])[0]
        lines.append(f"{brand}{item},{brand}的{item}，采用{said}制成。{ENDINGS[ITEMS[item]]},{ITEMS[item]},{material}")
    return write(folder / f"shop{seed}.csv", *lines)


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("boastful")
    return train_without_ray(folder, "kobe", write_boastful_shop(folder), {"train.epochs": 8, "data.ground": False})


@pytest.fixture(scope="module")
def model(bundle):
    return load(bundle)


def first(model, **request):
    return ask(model, **{"title": "吐吹呆香插", "attributes": {"材质": "水泥"}, **request}).descriptions[0]


def test_the_guard_blocks_what_the_model_would_claim(model):
    free, guarded = first(model, guard=False), first(model)
    assert ("牛皮" in free.text, "最佳" in free.text, [claim.text for claim in free.unsupported]) == (
        True,
        True,
        ["牛皮"],
    )
    assert ("采用水泥制成" in guarded.text, "最佳" in guarded.text, guarded.unsupported) == (True, False, [])
    assert "牛皮" in first(model, attributes={"材质": "牛皮"}).text


@pytest.mark.parametrize("search", ["greedy", "beam", "nucleus"])
def test_every_search_is_guarded_whatever_else_is_in_the_batch(bundle, search):
    model = load(bundle)
    model.decode = type(model.decode)(**vars(model.decode) | {"search": search})
    requests = [
        DescribeRequest(title=f"吐吹呆{item}", seed=at, n=1 + at, guard=at != 1) for at, item in enumerate(ITEMS)
    ]
    together = model.answer(requests)
    assert together == [model.answer([request])[0] for request in requests]
    assert not any("牛" in each.text or "最佳" in each.text for answer in together[::2] for each in answer.descriptions)


def test_strict_mode_abstains_rather_than_claim(model, monkeypatch):
    monkeypatch.setattr("modeling.kobe.guard.claims.Evidence.supports", lambda *_: False)
    monkeypatch.setattr("modeling.kobe.guard.editor.Editor.accepts", lambda *_: True)
    monkeypatch.setattr("modeling.kobe.tokenizer.TextTokenizer.decode", lambda *_: "牛皮。")
    assert ask(model, title="香插").descriptions[0].unsupported
    answer = ask(model, title="香插", strict=True)
    assert (answer.descriptions, "none is given" in answer.warnings[-1]) == ([], True)


def test_grounding_teaches_a_model_to_leave_out_what_it_is_not_told(model, tmp_path):
    grounded = load(train_without_ray(tmp_path, "kobe", write_boastful_shop(tmp_path), {"train.epochs": 8}))
    requests = [
        DescribeRequest(title="吐吹呆香插", attributes={"材质": "水泥"}, guard=False, n=3, seed=at) for at in range(4)
    ]

    def inventions(describer):
        return sum("牛皮" in each.text for answer in describer.answer(requests) for each in answer.descriptions)

    assert inventions(grounded) == 0 < inventions(model)


def test_a_brand_that_training_never_saw_is_copied(model):
    assert first(model, title="吐吹呆花瓶").text.startswith("吐吹呆的花瓶")


def test_a_request_sets_the_length_and_bans_phrases(model):
    assert first(model, max_length=18).text == "吐吹呆的香插，采用水泥制成。"
    assert "简约" not in first(model, banned=["简约"], guard=False).text


def test_missing_aspects_are_guessed_from_the_title_and_letters_have_names(model):
    answers = [ask(model, title=f"吐吹呆{item}") for item in ITEMS]
    assert [(answer.aspect, answer.guessed) for answer in answers] == [(each, ["aspect"]) for each in "abc"]
    model.check(DescribeRequest(title="香插", aspect="texture"))
    named, lettered = (ask(model, title="香插", aspect=aspect) for aspect in ("texture", "b"))
    assert (named.aspect, named.guessed, named.descriptions) == ("texture", [], lettered.descriptions)
    assert model.card.aspect_names == {"a": "appearance", "b": "texture", "c": "function"}


def test_a_word_list_from_the_environment_applies_to_a_trained_model(cli, bundle, tmp_path, monkeypatch):
    monkeypatch.setenv("COPYDESK_WORD_LIST", str(write(tmp_path / "words", "[banned]", "造型")))
    assert "造型" not in first(load(bundle)).text
    write(tmp_path / "words", "造型")
    outcome = cli("describe", bundle, "香插")
    assert (outcome.code, "words, line 1" in outcome.err) == (2, True)


def test_the_evaluation_shows_what_bleu_hides(model, tmp_path, encoder):
    report = evaluate(model, opened("kobe", write_boastful_shop(tmp_path, 60, seed=1)), str(encoder))
    ours, nearest = report.metrics, report.baselines["nearest_title"]
    assert (ours["unsupported_claim_rate"], ours["repetition_rate"]) == (0, 0)
    assert nearest["unsupported_material_rate"] > 0.4 < report.details["references"]["unsupported_claim_rate"]
    assert ours["attribute_coverage"] > 0.9 > nearest["attribute_coverage"]
    assert ours["aspect_capturing"] > 0.9 > report.baselines["shuffled_outputs"]["aspect_capturing"]
    assert report.details["with_predicted_attributes"]["bleu"] == ours["bleu"]
    assert 1 >= ours["bertscore"] > report.baselines["title"]["bertscore"]
    assert report.samples[0].keys() == {
        "title",
        "written_for",
        "output",
        "status",
        "claims",
        "reference",
        "nearest_title",
    }


@pytest.mark.slow
def test_a_pretrained_backbone_learns_from_attributes_and_needs_only_its_bundle(made_up, tmp_path):
    said = {"students": "campus", "travellers": "trip"}
    lines = (f"{brand} cap,{word},{audience}" for brand in brands() for audience, word in said.items())
    data, backbone = write(tmp_path / "shop.csv", "title,description,audience", *lines), tmp_path / "backbone"
    settings = {"model.backbone": str(write_backbone(backbone, "flan-t5")), "train.learning_rate": 1e-2}
    bundle = train_without_ray(tmp_path, "kobe", data, settings, made_up / "shop/encyclopedia.txt", preset="pretrained")
    backbone.rename(tmp_path / "gone")
    child = train_without_ray(
        tmp_path / "child", "kobe", data, {"train.learning_rate": 0, "train.epochs": 1}, init=bundle
    )
    for model in map(load, (bundle, child)):
        assert {each: ask(model, title="red cap", user_category=each).descriptions[0].text for each in said} == said


@pytest.mark.slow
@needs_model("google/flan-t5-small")
@pytest.mark.skipif(not HAS_ONEDNN, reason="int8 is for x86 processors")
def test_int8_does_not_garble_the_default_backbone(tmp_path):
    titles = [
        "AURELIA black kurta",
        "Arrow Sport pink sweater",
        "Canary London checked shirt",
        "Fastrack analogue watch",
    ]
    data = write(tmp_path / "shop.csv", "title,description", *(f"{each},This is the {each}." for each in titles))
    settings = {"model.judge": None, "train.epochs": 1, "data.valid_share": 0.25}
    bundle = train_without_ray(tmp_path, "kobe", data, settings, preset="pretrained")

    def log_probabilities(int8):
        writer = load_predictor(bundle, ModelId(name="test", version=1), int8=int8)._writer
        rows = writer._inputs.encode(titles, [None] * 4, [None] * 4, [[]] * 4)
        written, _ = teacher_forcing(writer._inputs.targets(titles), CPU)
        with torch.inference_mode():
            return writer._model(Source.of(rows, CPU), written).log_softmax(1)

    exact, rounded = log_probabilities(False), log_probabilities(True)
    assert 0 < (exact.exp() * (exact - rounded)).sum(1).mean() < 0.05  # This is the KL divergence.
