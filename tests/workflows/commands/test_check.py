"""Tests the `check` and `init` commands."""

import json
import subprocess
import sys

import pytest

from tests.support import ROOT, ask, load, prepare, train_without_ray, write, write_log
from tests.workflows.products.test_catalogues import TABLE
from tests.workflows.saving import SAVINGS, delimited
from workflows.files.options import ReadOptions
from workflows.products.spec import KOBE
from workflows.stages.config import read_overrides, take_outer_settings


def statuses(report):
    return {(check["check"], check["status"]) for check in report["checks"] if check["status"] != "pass"}


def test_clean_data_passes_with_the_fingerprint_that_training_records(cli, made_up, tmp_path):
    for kind, data, rows in (("nrms", "news", 2000), ("kobe", "shop/products", 2400)):
        report = cli("check", kind, made_up / data, "--preset", "tiny", "--json").json()
        assert (report["rows"], report["errors"]) == (rows, [])
        assert report["fingerprint"] == prepare(tmp_path, kind, made_up / data)[1].summary.fingerprints["train"]
    assert statuses(cli("check", "nrms", made_up / "news", "--preset", "tiny", "--json").json()) == set()


def test_the_fingerprint_follows_the_values_and_not_the_file(cli, tmp_path):
    def fingerprint(saving, table):
        (tmp_path / "file").write_bytes(SAVINGS[saving](table))
        return cli("check", "kobe", tmp_path / "file", "--json").json()["fingerprint"]

    assert fingerprint("xlsx", TABLE) == fingerprint("untidy CSV", TABLE) != fingerprint("xlsx", TABLE[:-1])


def test_one_pass_finds_everything_wrong_with_a_log(cli, tmp_path):
    impressions = [("A gone", "A-1 B-0"), ("", "A-0 B-0"), ("", "A-1 B")]
    log = write_log(tmp_path / "log", impressions, {"A": "word " * 40, "B": "b"})
    lines = (log / "behaviors.tsv").read_text().splitlines()
    write(log / "behaviors.tsv", *lines, lines[0])
    outcome = cli("check", "nrms", log, "--valid", log, "--preset", "paper", "--json")
    report = json.loads(outcome.out)
    warned = ("articles", "duplicates", "clicks", "overlap", "lengths", "size")
    assert (outcome.code, report["rows"], report["bad_rows"]) == (1, 3, 1)
    assert statuses(report) == {("rows", "fail"), *((name, "warn") for name in warned)}
    assert "behaviors.tsv, line 3: candidate 'B' has no label" in report["errors"][0]
    assert "pass  time: From 2019-11-09 13:00 to 2019-11-09 14:00." in cli("check", "nrms", log).out
    assert cli("check", "nrms", log, "--skip-bad-rows", tmp_path / "bad.jsonl").code == 0


def test_one_pass_finds_everything_wrong_with_a_catalogue(cli, tmp_path):
    shop = write(tmp_path / "shop.csv", "sku,name,desc", "1,wool cap,warm", f"1,silk tie,{'很好' * 99}")
    dump = write(tmp_path / "dump", "cotton\tA fibre.")
    report = cli("check", "kobe", shop, "--valid", shop, "--knowledge", dump, "--preset", "tiny", "--json").json()
    assert statuses(report) == {(name, "warn") for name in ("duplicates", "overlap", "lengths", "knowledge", "size")}
    write(dump, "wool\tA fibre.")
    assert "pass  knowledge: 50% of products match" in cli("check", "kobe", shop, "--knowledge", dump).out


def test_knowledge(cli, tmp_path):
    outcome = cli("check", "knowledge", write(tmp_path / "dump", "a\tb", "a\tc", "d"), "--json")
    report = json.loads(outcome.out)
    assert (outcome.code, report["rows"], statuses(report)) == (1, 2, {("rows", "fail"), ("duplicates", "warn")})


def test_a_file_that_cannot_be_opened_still_gives_json(cli, tmp_path):
    outcome = cli("check", "kobe", tmp_path / "missing", "--json")
    assert (outcome.code, "does not exist" in json.loads(outcome.out)["errors"][0]) == (2, True)


@pytest.mark.parametrize(("kind", "data"), [("nrms", "news"), ("kobe", "shop"), ("knowledge", "shop/encyclopedia.txt")])
def test_a_small_check_imports_neither_ray_nor_torch(made_up, kind, data):
    program = [sys.executable, "-X", "importtime", "-m", "workflows", "check", kind, made_up / data]
    imports = subprocess.run(program, cwd=ROOT, text=True, capture_output=True, check=True).stderr
    assert {"polars", "torch", "ray"} & set(imports.split()) == {"polars"}


def test_init_writes_a_config_that_reads_the_same_data(cli, tmp_path):
    shop = write(tmp_path / "shop.csv", delimited([["no", "a: #b"], ["cap", "很好" * 99], ["hat", "warm"]]))
    config, flags = tmp_path / "kobe.yaml", ["--column", "title=no", "--column", "description=a: #b"]
    flags += ["--preset", "tiny"]
    assert cli("init", "kobe", "--data", shop, "--output", config, *flags).code == 0
    assert cli("check", "kobe", shop, "--config", config).out != cli("check", "kobe", shop, *flags).out
    assert statuses(cli("check", "kobe", shop, "--config", config, "--json").json()) == {("size", "warn")}
    given = ReadOptions(columns={"title": "other"})
    overrides, preset, read = take_outer_settings(read_overrides(str(config), [], {}), None, given)
    assert (preset, read.columns) == ("tiny", {"title": "other", "description": "a: #b"})
    assert KOBE.resolve(preset, overrides).decode.max_tokens == 198


def test_a_catalogue_without_descriptions_passes_for_the_preset_instruct(cli, tmp_path):
    shop, config = write(tmp_path / "shop.csv", "title,material", "cap,wool", "hat,felt"), tmp_path / "kobe.yaml"
    assert "--preset instruct" in cli("check", "kobe", shop).err
    assert cli("check", "kobe", shop, "--preset", "instruct", "--json").json()["errors"] == []
    assert "tokens" not in cli("check", "kobe", shop, "--preset", "instruct").out
    assert cli("init", "kobe", "--data", shop, "--output", config, "--preset", "instruct").code == 0
    overrides, preset, _ = take_outer_settings(read_overrides(str(config), [], {}), None, ReadOptions())
    assert (preset, {each.key.partition(".")[0] for each in overrides}) == ("instruct", {"instruct"})


def test_rows_that_give_a_language_model_nothing_to_say_get_a_warning(cli, tmp_path):
    for column, is_warned in (("material", False), ("brand", True)):
        shop = write(tmp_path / "shop.csv", f"title,{column},description", "cap,wool,A cap.", "hat,felt,")
        said = cli("check", "kobe", shop, "--preset", "instruct").out
        assert "50% of products have a description" in said
        assert ("can say little" in said) == is_warned


def test_init_for_clicks(cli, made_up, tmp_path):
    assert cli("init", "nrms", made_up / "news", "--output", tmp_path / "a.yaml").code == 0
    assert "preset pretrained" in cli("check", "nrms", made_up / "news", "--config", tmp_path / "a.yaml").out


@pytest.mark.slow
def test_a_model_learns_from_attributes_alone(cli, tmp_path):
    colours, things = ("red", "blue", "green", "black"), ("cap", "tie", "bag", "mug", "pen")
    rows = [
        json.dumps({"content": f"type#{thing}*colour#{colour}*size#{size}", "summary": f"A {colour} {thing}."})
        for colour in colours
        for thing in things
        for size in range(25)
    ]
    bundle = train_without_ray(tmp_path, "kobe", data := write(tmp_path / "train.json", *rows))
    assert (
        ask(load(bundle), attributes={"type": "mug", "size": "3", "colour": "blue"}).descriptions[0].text
        == "A blue mug."
    )
    flags = [word for pair in ("type=tie", "colour=red", "size=9") for word in ("--attribute", pair)]
    assert cli("describe", bundle, *flags).out == "A red tie.\n"
    cli("predict", bundle, "--data", write(data, rows[0]), "--output", tmp_path / "out.jsonl")
    row = json.loads((tmp_path / "out.jsonl").read_text())
    assert (row["title"], row["attributes"]["type"], row["description"]) == (None, "cap", "A red cap.")
