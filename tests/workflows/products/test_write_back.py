"""`predict` and `label` give a user's catalogue back."""

import csv
import json

import openpyxl
import pytest

from tests.support import write
from tests.workflows.saving import read

CATALOGUE = [
    "Handle,Title,Body (HTML),Colour,Cost,=Note",
    "007,red cap,<p>Old</p>,red,-1.5,=1+1",
    "007,,,navy,12,@SUM(A1)",
    '1234567890123456789,"grey jacket, long",Older,,3.10,a;=b',
]


def table(path):
    if path.suffix == ".csv":
        return list(csv.reader(path.read_text(encoding="utf-8-sig").splitlines(keepends=True)))
    rows = list(openpyxl.load_workbook(path).active.iter_rows())
    assert not any(cell.data_type == "f" for row in rows for cell in row)
    return [["" if cell.value is None else str(cell.value) for cell in row] for row in rows]


@pytest.mark.parametrize(("ending", "mark"), [("csv", "'"), ("xlsx", "")])
def test_every_row_and_column_comes_back_and_no_cell_is_a_formula(cli, kobe_bundle, tmp_path, ending, mark):
    data = write(tmp_path / "shop.csv", *CATALOGUE)
    for name in (f"out.{ending}", "out.jsonl"):
        assert cli("predict", kobe_bundle, "--data", data, "--output", tmp_path / name, "--json").json()["rows"] == 2
    header, *rows = table(tmp_path / f"out.{ending}")
    assert header[5:] == [f"{mark}=Note", "description", "facts", "warnings", "model_version", "status"]
    assert [row[:6] for row in rows] == [
        ["007", "red cap", "<p>Old</p>", "red", "-1.5", f"{mark}=1+1"],
        ["007", "", "", "navy", "12", f"{mark}@SUM(A1)"],
        ["1234567890123456789", "grey jacket, long", "Older", "", "3.10", "a;=b"],
    ]
    first, second = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    assert [(row[6], row[9]) for row in rows] == [
        (first["description"], "bundle"),
        ("", ""),
        (second["description"], "bundle"),
    ]


def test_only_columns_that_describe_the_product_are_attributes_unasked(tmp_path):
    assert json.loads(read("kobe", write(tmp_path / "shop.csv", *CATALOGUE))[0]["attributes"]) == {"Colour": "red"}


def test_an_existing_description_is_kept_beside_the_new_one(cli, kobe_bundle, made_up, tmp_path):
    data = made_up / "later_shop/products"
    assert cli("predict", kobe_bundle, "--data", data, "--output", tmp_path / "out.csv", "--max-length", 30).code == 0
    header, *rows = table(tmp_path / "out.csv")
    assert (header[1], header[4], len(rows)) == ("description", "generated_description", 60)
    assert all(len(row[1]) > 30 >= len(row[4]) > 0 and "A brand of" in row[5] for row in rows)


def test_label_fills_in_what_is_missing_and_says_how_well(cli, made_up, tmp_path):
    products = read("kobe", made_up / "shop/products")
    # These products have the wordings that the seeds fit.
    truth = [each for each in products if each["description"].startswith("Th")][:400]
    lines = [
        f"{each['title']},{each['description']},{each['aspect'] * (at < 50)},{each['user_category'] * (at < 100)}"
        for at, each in enumerate(truth)
    ]
    data = write(tmp_path / "shop.csv", "title,description,aspect,Audience", *lines)
    seeds = write(tmp_path / "seeds.yaml", "appearance: [lines]", "texture: [warm, cool]", "function: [everyday use]")
    result = cli("label", "--data", data, "--output", tmp_path / "out.xlsx", "--seeds", seeds, "--json").json()
    assert read("kobe", tmp_path / "out.xlsx") == read(
        "kobe",
        write(
            tmp_path / "whole.csv",
            "title,description,aspect,Audience",
            *(",".join(each[name] for name in ("title", "description", "aspect", "user_category")) for each in truth),
        ),
    )
    assert [sum(counts.values()) for counts in result["added"].values()] == [350, 300]
    assert all(check["agreement"] == 1 > 0.7 > check["majority"] for check in result["checks"].values())


def test_label_needs_no_labels_or_seeds_and_refuses_bad_ones(cli, tmp_path):
    data = write(tmp_path / "shop.csv", "title,description", "a,造型时尚", "b,Soft fabric", "c,防水耐用", "d,无")
    assert "user category" in cli("label", "--data", data, "--output", tmp_path / "out.csv").err
    assert [row[2] for row in table(tmp_path / "out.csv")] == ["aspect", "appearance", "texture", "function", ""]
    for flags in (["--output", data], ["--output", tmp_path / "x.csv", "--seeds", write(tmp_path / "s", "a: b")]):
        assert cli("label", "--data", data, *flags).code == 2


@pytest.mark.parametrize("steps", [1000, 1])
def test_label_is_quiet_about_many_rare_labels_and_a_fit_that_stops_early(cli, tmp_path, monkeypatch, recwarn, steps):
    monkeypatch.setattr("workflows.products.labels.fitting._MOST_STEPS", steps)
    rows = [f"cap {at % 7},Soft fabric,group {at}" for at in range(40)]
    data = write(tmp_path / "shop.csv", "title,description,user_category", *rows, "cap 1,Soft fabric,")

    result = cli("label", "--data", data, "--output", tmp_path / "out.csv", "--json").json()

    assert sum(result["added"]["user_category"].values()) == 1
    assert [str(each.message) for each in recwarn if "sklearn" in each.filename] == []


def test_the_guard_of_a_formula_is_not_read_back_as_text(cli, kobe_bundle, tmp_path):
    data = write(tmp_path / "shop.csv", "title,description", "+Size cap,- Warm", "'Tis a cap,=Light")
    assert cli("label", "--data", data, "--output", tmp_path / "out.csv").code == 0
    assert [row[:2] for row in table(tmp_path / "out.csv")[1:]] == [
        ["'+Size cap", "'- Warm"],
        ["'Tis a cap", "'=Light"],
    ]
    found = [(row["title"], row["description"]) for row in read("kobe", tmp_path / "out.csv")]
    assert found == [("+Size cap", "- Warm"), ("'Tis a cap", "=Light")]


def test_repeated_names_and_characters_that_xml_lacks_lose_no_column(cli, kobe_bundle, tmp_path):
    data = write(tmp_path / "shop.csv", "title,note,note,note 3", "cap,a,b\uffffb,c")
    assert cli("predict", kobe_bundle, "--data", data, "--output", tmp_path / "out.xlsx").code == 0
    header, row = table(tmp_path / "out.xlsx")
    assert (len(set(header)), header[3], row[:4]) == (len(header), "note 3", ["cap", "a", "b b", "c"])
