"""Each family of pretrained backbone is set up for its data, and trains."""

from types import SimpleNamespace

import pytest
import torch

from modeling import hub
from modeling.kobe.tokenizer import FIRST_BYTE
from tests.backbones import write_backbone
from tests.support import ask, load, prepare, train_without_ray, write
from workflows.commands.setup import Setup
from workflows.commands.train import with_its_own_choices
from workflows.products.spec import KOBE
from workflows.stages.task import build_task

ENGLISH = "This red cap has clean lines and a quiet look."


def shop(folder, description):
    return write(folder / "shop.tsv", "title\tdescription", *(f"cap {at}\t{description}" for at in range(20)))


@pytest.mark.parametrize("family", ["mbart", "mbart-50"])
@pytest.mark.parametrize(
    ("description", "code"),
    [("电池容量，纯棉", "zh_CN"), ("Diese rote Mütze ist weich und hält warm.", "de_DE"), (ENGLISH, "en_XX")],
)
def test_mbart_reads_and_writes_the_language_of_the_descriptions(tmp_path, family, description, code):
    backbone = write_backbone(tmp_path / "backbone", family)
    config, prepared, _ = prepare(tmp_path, "kobe", shop(tmp_path, description), {"model.backbone": str(backbone)})
    token = FIRST_BYTE + hub.load_tokenizer(backbone).get_vocab()[code]

    assert token in prepared.train.read([0]).lists["title"][0]
    table = build_task(KOBE, config, prepared).model.embedding.weight
    assert torch.equal(table[0], table[token])


@pytest.mark.parametrize("family", ["mt5", "mbart", "mbart-50"])
def test_a_multilingual_backbone_learns_and_its_bundle_writes(tmp_path, family):
    backbone = write_backbone(tmp_path / "backbone", family)
    settings = {"model.backbone": str(backbone), "train.learning_rate": 0.02, "train.epochs": 40}
    bundle = train_without_ray(tmp_path, "kobe", shop(tmp_path, "A red cap"), settings, preset="pretrained")

    assert ask(load(bundle), title="red cap").descriptions[0].text == "A red cap"


@pytest.mark.parametrize(
    ("family", "given", "expected"),
    [("chinese-bart", None, 5e-5), ("mbart", None, 5e-5), ("chinese-bart", 1e-3, 1e-3), ("flan-t5", None, 1e-3)],
)
def test_the_learning_rate_suits_the_family_unless_it_is_given(tmp_path, family, given, expected):
    settings = {"model.backbone": str(write_backbone(tmp_path / "backbone", family))}
    if given:
        settings["train.learning_rate"] = given
    config, _, _ = prepare(tmp_path, "kobe", shop(tmp_path, ENGLISH), settings, preset="pretrained")
    assert config.train.learning_rate == expected


def test_fine_tuning_a_bart_gets_its_rate_too_but_a_resumed_run_keeps_its_own(tmp_path):
    data, settings = shop(tmp_path, ENGLISH), {"model.backbone": str(write_backbone(tmp_path / "backbone", "bart"))}
    parent = train_without_ray(tmp_path, "kobe", data, settings | {"train.epochs": 1}, preset="pretrained")
    config, prepared, _ = prepare(tmp_path, "kobe", data, preset="pretrained", init=parent)
    assert config.train.learning_rate == 5e-5

    setup = Setup(None, None, None, None, None, "pretrained", config, prepared, [])
    unfinished = SimpleNamespace(params={"train.learning_rate": "0.001"})
    assert with_its_own_choices(setup, unfinished).config.train.learning_rate == 1e-3
