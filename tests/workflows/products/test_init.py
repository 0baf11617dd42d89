"""`--init` takes up the labels and the knowledge that its model was trained without."""

import pytest
import torch

from modeling.kobe.batches import Source, teacher_forcing
from tests.modeling.toys import CPU
from tests.support import ask, load, prepare, train_without_ray, write
from workflows.products.spec import KOBE
from workflows.stages.task import build_task

TEXTS = {"texture": "Soft and smooth.", "function": "Keeps out rain."}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Holds the same products with and without labels, knowledge of them, and a model that had neither."""
    folder = tmp_path_factory.mktemp("shop")
    rows = [(f"wool cap {at},{text}", aspect) for at in range(16) for aspect, text in TEXTS.items()]
    write(folder / "plain.csv", "title,description", *(row for row, _ in rows))
    write(folder / "labelled.csv", "title,description,aspect", *map(",".join, rows))
    write(folder / "dump", "wool\tBaiduCARD\tA fibre.")
    train_without_ray(folder, "kobe", folder / "plain.csv", {"train.epochs": 2})
    return folder


@pytest.mark.parametrize(
    ("data", "has_knowledge", "mode"),
    [("labelled.csv", False, "attributes"), ("plain.csv", True, "knowledge"), ("labelled.csv", True, "full")],
)
def test_new_inputs_are_taken_up_and_start_as_no_ops(shop, tmp_path, capsys, data, has_knowledge, mode):
    knowledge = shop / "dump" if has_knowledge else None
    config, prepared, _ = prepare(tmp_path, "kobe", shop / data, knowledge=knowledge, init=shop / "bundle")
    assert config.model.mode == mode
    assert "--set model.mode=baseline" in capsys.readouterr().err

    rows = prepared.train.read([0])
    batch = Source.of(rows, CPU), teacher_forcing(rows.lists["target"], CPU)[0]
    kept = prepare(tmp_path, "kobe", shop / "plain.csv", init=shop / "bundle")
    child, parent = build_task(KOBE, config, prepared).model.eval(), build_task(KOBE, *kept[:2]).model.eval()
    assert parent.config.mode == "baseline"
    torch.testing.assert_close(child(*batch), parent(*batch))


def test_a_mode_that_is_set_stays(shop, tmp_path):
    settings = {"model.mode": "baseline"}
    config, _, _ = prepare(tmp_path, "kobe", shop / "labelled.csv", settings, shop / "dump", init=shop / "bundle")
    assert config.model.mode == "baseline"


def test_the_fine_tuned_model_follows_its_new_labels_and_finds_facts(shop, tmp_path):
    settings = {"train.epochs": 40, "train.warmup_steps": 2, "train.patience": 0}
    bundle = train_without_ray(tmp_path, "kobe", shop / "labelled.csv", settings, shop / "dump", shop / "bundle")
    describer = load(bundle)
    for aspect, text in TEXTS.items():
        answer = ask(describer, title="wool cap 3", aspect=aspect)
        assert answer.descriptions[0].text == text
        assert [fact.text for fact in answer.facts] == ["A fibre."]
