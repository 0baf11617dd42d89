"""The status of a trained model's texts, and `copydesk verify`."""

import json
import shutil
from dataclasses import replace

import pytest

from modeling.bundle import Bundle
from serve.schemas import DescribeRequest
from tests.support import ROOT, ask, load, write
from workflows.products.demo_data import unseen_brands
from workflows.products.spec import KOBE
from workflows.stages.scores import Evaluation

CAP = f"{next(iter(unseen_brands()))} red cap"


def test_a_faithful_text_is_ok_and_cites_its_entry(describer):
    answer = ask(describer, title=CAP)
    assert (answer.status, answer.warnings) == ("ok", [])
    assert any(claim.source.startswith("entry: ") for claim in answer.descriptions[0].claims)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"title": "纯棉圆领短袖T恤"}, "never learnt"),
        ({"title": "Ceramic flower vase"}, "never learnt"),
        ({"title": CAP, "attributes": {"colour": "green"}}, "contradicts itself"),
        ({"title": CAP, "keywords": ["birthday"]}, "lacks the keyword"),
        ({"title": CAP, "language": "French"}, "cannot translate"),
    ],
)
def test_what_cannot_be_trusted_is_for_review_and_strict_gives_nothing(describer, fields, reason):
    answer = ask(describer, **fields)
    assert (answer.status, reason in " ".join(answer.warnings)) == ("review", True)
    for guard in (None, False):
        strict = ask(describer, **fields, strict=True, guard=guard)
        assert (strict.status, strict.descriptions) == ("none", [])


def test_a_title_that_is_beyond_the_model_gets_its_plain_facts_beside_the_others_texts(describer):
    requests = [DescribeRequest(title="Oak dining table", attributes={"Seats": "six"}), DescribeRequest(title=CAP)]
    table, cap = (answer.descriptions[0] for answer in describer.answer(requests))
    assert (table.text, table.fallback, table.status) == ("Oak dining table. Seats: six.", True, "review")
    assert not cap.fallback


def test_a_tone_is_said_to_be_beyond_it(describer):
    assert "cannot take a tone" in ask(describer, title=CAP, tone="playful").warnings[0]


def test_revising_strikes_out_what_the_word_lists_miss(kobe_bundle, monkeypatch):
    describer = load(kobe_bundle)
    monkeypatch.setattr("modeling.kobe.tokenizer.TextTokenizer.decode", lambda *_: "A red cap, has a chin strap.")
    assert ask(describer, title=CAP).status == "review"
    describer.decode = replace(describer.decode, revise=True)
    assert ask(describer, title=CAP).descriptions[0].text == "A red cap."


@pytest.mark.parametrize(("ok_rate", "warnings"), [(0.3, 1), (0.5, 0)])
def test_a_model_that_is_mostly_not_ok_says_so_each_time(kobe_bundle, tmp_path, ok_rate, warnings):
    bundle = Bundle.open(shutil.copytree(kobe_bundle, tmp_path / "bundle"))
    describer = load(KOBE.record_scores(bundle, Evaluation({"ok_rate": ok_rate}, {}, {"examples": []}, [])).folder)
    assert sum("Only 30%" in each for each in ask(describer, title=CAP).warnings) == warnings
    assert len(describer.warm_up()) == warnings
    assert ask(describer, title=CAP).status == ("review" if warnings else "ok")  # It was trained from scratch.


@pytest.mark.parametrize(
    ("text", "is_flagged"),
    [
        ("这顶红帽子很好看，帽型好，让红帽更加好看，看着帽子的红，让你更好。", True),
        ("这顶红色的帽子简约大方，搭配浅色外套出门，整个人都显得很精神。", False),
        ("红帽子配红围巾，高高兴兴。", False),
    ],
)
def test_chinese_that_rambles_is_for_review(describer, monkeypatch, text, is_flagged):
    monkeypatch.setattr("modeling.kobe.tokenizer.TextTokenizer.decode", lambda *_: text)
    monkeypatch.setattr(describer, "decode", replace(describer.decode, fallback=False))  # It never learnt Chinese.
    assert any("going back" in each for each in ask(describer, title="红色帽子").warnings) == is_flagged


def test_verify_checks_a_shops_own_texts_with_a_released_model(cli, tmp_path):
    rows = ["Red cap,Wool,A lovely red wool cap.", "Red cap,Wool,This cap is waterproof.", "Red cap,Wool,"]
    shop, output = write(tmp_path / "shop.csv", "title,material,description", *rows), tmp_path / "out.jsonl"
    outcome = cli("verify", ROOT / "tests/fixtures/format-1/kobe", "--data", shop, "--output", output, "--json")
    assert outcome.json()["statuses"] == {"ok": 1, "review": 1, "none": 1}
    lines = list(map(json.loads, output.read_text().splitlines()))
    assert [line["status"] for line in lines] == ["ok", "review", "none"]
    assert lines[1]["unsupported"] == [{"kind": "detail", "text": "waterproof", "start": 12, "end": 22, "source": None}]
    assert (lines[1]["title"], lines[1]["description"]) == ("Red cap", "This cap is waterproof.")
