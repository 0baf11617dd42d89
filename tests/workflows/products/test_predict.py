"""`predict` and `describe` pass their options on, report each status, and describe no product twice."""

import csv
import gzip
import json
import pickle

import pytest

from tests.support import write
from tests.workflows.saving import opened, read
from workflows.errors import RunError

SHOP = "id,title,description,colour\n1,Cap,Mine,red\n2,doubtful hat,<p></p>,navy\n3,blank bag,,\n"
WISHES = ["--ban", "cheap", "--tone", "playful", "--language", "French", "--keyword", "a", "--keyword", "b"]
EXTRAS = ["--bullets", 2, "--seo"]


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def assert_wishes_arrived(request):
    assert (request.banned, request.tone, request.language) == (["cheap"], "playful", "French")
    assert (request.keywords, request.bullets, request.seo) == (["a", "b"], 2, True)


def test_lines_have_a_status_and_only_the_extras_that_were_asked_for(predict, writer, tmp_path):
    assert predict(SHOP, *WISHES, *EXTRAS, output="out.jsonl").out.endswith("1 ok, 1 to review, 1 missing.\n")
    assert_wishes_arrived(writer.requests[0])
    first, _, last = lines = lines_of(tmp_path / "out.jsonl")
    assert [line["status"] for line in lines] == ["ok", "review", "none"]
    assert (first["claims"][0]["source"], first["fallback"], first["seo_title"]) == ("title", False, "Buy Cap")
    assert (last["description"], last["bullets"], last["meta_description"]) == (None, [], None)

    predict(SHOP, output="out.jsonl")
    assert not {"bullets", "seo_title", "meta_description"} & lines_of(tmp_path / "out.jsonl")[0].keys()


def test_a_table_gains_the_status_and_the_extras_and_reads_back(predict, tmp_path):
    predict(SHOP, *EXTRAS)
    first, second, _ = rows_of(tmp_path / "out.csv")
    assert list(first)[-5:] == ["model_version", "status", "bullets", "seo_title", "meta_description"]
    assert (first["status"], first["bullets"]) == ("ok", "Light & warm\nTwo pockets")
    assert second["warnings"] == "“red” contradicts “colour: navy”."
    assert read("kobe", tmp_path / "out.csv") == read("kobe", tmp_path / "shop.csv")


def test_describe_prints_the_status_and_the_extras(cli, kobe_bundle, writer):
    outcome = cli("describe", kobe_bundle, "doubtful cap", *WISHES, *EXTRAS)
    assert_wishes_arrived(writer.requests[0])
    assert outcome.out.splitlines() == [
        "New doubtful cap.",
        "- Light & warm",
        "- Two pockets",
        "SEO title: Buy doubtful cap",
        "Meta description: Ships today.",
    ]
    assert "Status: review." in outcome.err
    assert "“red” contradicts “colour: navy”." in outcome.err


def test_a_texts_own_warnings_reach_every_output(predict, cli, kobe_bundle, tmp_path):
    shop, said = "title,description\nodd cap,\n", "A keyword is missing."
    assert f"1 product(s): {said}" in predict(shop, output="out.jsonl").err
    assert lines_of(tmp_path / "out.jsonl")[0]["warnings"] == [said]
    predict(shop)
    assert rows_of(tmp_path / "out.csv")[0]["warnings"] == said
    predict(shop, "--in-place")
    assert rows_of(tmp_path / "out.review.csv")[0]["reasons"] == said
    assert said in cli("describe", kobe_bundle, "odd cap").err


@pytest.mark.parametrize("flags", [["--bullets", 11], ["--tone", ""], ["--keyword", "a\nb"], ["--ban", "x" * 31]])
@pytest.mark.parametrize("command", [["predict", "--data", "none", "--output", "out.csv"], ["describe"]])
def test_a_bad_value_is_named_before_the_model_is_looked_for(cli, command, flags):
    outcome = cli(*command, "no-such-model", *flags)
    assert outcome.code == 2
    assert f"{flags[0]}: " in outcome.err


@pytest.mark.parametrize("flags", [["--in-place"], ["--only-empty"], ["--seo"], ["--bullets", 0], ["--ban", "x"]])
@pytest.mark.parametrize("feed", [[], ["--feed"]])
def test_nrms_refuses_the_flags_for_texts(cli, nrms_bundle, flags, feed):
    outcome = cli("predict", nrms_bundle, "--data", "none", "--output", "out.txt", *flags, *feed)
    assert outcome.code == 2
    assert flags[0] in outcome.err


def test_only_empty_describes_no_product_that_has_a_text(predict, writer, tmp_path):
    result = predict(SHOP, "--only-empty", "--json", output="out.jsonl").json()
    assert (result["rows"], result["skipped"]) == (2, 1)
    assert writer.titles() == ["doubtful hat", "blank bag"]
    assert [line["id"] for line in lines_of(tmp_path / "out.jsonl")] == ["2", "3"]
    predict(SHOP, "--only-empty")
    assert [row["status"] for row in rows_of(tmp_path / "out.csv")] == ["", "review", "none"]


def test_a_rerun_describes_only_the_products_that_changed(predict, writer, tmp_path):
    predict(SHOP, output="out.jsonl")
    first = (tmp_path / "out.jsonl").read_bytes()
    writer.titles()
    assert predict(SHOP, "--json", output="out.jsonl").json()["reused"] == 3
    assert (writer.titles(), (tmp_path / "out.jsonl").read_bytes()) == ([], first)

    writer.text = "Newer {}."
    changed = "id,title,description,colour\n4,Coat,,\n2,doubtful hat,,blue\n9,Cap,Edited,red\n"
    assert "for 1 unchanged" in predict(changed, output="out.jsonl").err
    assert [(line["id"], line["description"]) for line in lines_of(tmp_path / "out.jsonl")] == [
        ("4", "Newer Coat."),
        ("2", "Newer doubtful hat."),
        ("9", "New Cap."),
    ]


def test_other_options_another_word_list_or_another_output_reuse_nothing(predict, tmp_path, monkeypatch):
    predict(SHOP)
    assert predict(SHOP, "--json", output="other.csv").json()["reused"] == 0
    assert predict(SHOP, "--json", "--seo").json()["reused"] == 0
    monkeypatch.setenv("COPYDESK_WORD_LIST", str(write(tmp_path / "words.txt", "[banned]", "cheapest")))
    assert predict(SHOP, "--json", "--seo").json()["reused"] == 0


@pytest.mark.parametrize(
    "spoil",
    [
        lambda stored: b"",
        lambda stored: b"not gzip",
        lambda stored: stored[:-6],
        lambda stored: gzip.compress(gzip.decompress(stored).replace(b'"format": 1', b'"format": 2')),
    ],
    ids=["empty", "other", "cut short", "newer"],
)
def test_a_memory_that_cannot_be_used_means_writing_afresh(predict, home, spoil):
    predict(SHOP)
    (file,) = home.glob("answers/*")
    file.write_bytes(spoil(file.read_bytes()))
    assert predict(SHOP, "--json").json()["reused"] == 0
    assert predict(SHOP, "--json").json()["reused"] == 3


def test_an_interrupted_job_carries_on_beside_what_is_remembered(predict, writer, home, tmp_path, monkeypatch):
    def catalogue(count):
        return "title,description\n" + "".join(f"Cap {at},\n" for at in range(count))

    def workers(shards, chunks, model):
        for chunk in chunks:
            if chunk.index in interruptions:
                raise RunError(f"Stopped at {interruptions.pop()}.")
            pickle.loads(pickle.dumps(shards)).write(pickle.loads(pickle.dumps(chunk)))

    interruptions = [3]
    monkeypatch.setattr("workflows.products.spec.KOBE.rows_per_shard", 2)
    monkeypatch.setattr("workflows.commands.predict._write_in_ray", workers)
    predict(catalogue(2), "--in-place")
    assert predict(catalogue(9), "--in-place").code == 1
    assert "Carrying on: 2 of 4" in predict(catalogue(9), "--in-place").err
    assert writer.titles() == [f"Cap {at}" for at in range(9)]
    assert [row["description"] for row in rows_of(tmp_path / "out.csv")] == [f"New Cap {at}." for at in range(9)]
    assert not list(home.glob("predictions/*"))


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), RunError("The model's server has gone.")])
def test_a_small_catalogue_carries_on_from_its_finished_batches(predict, writer, tmp_path, monkeypatch, fault):
    def catalogue(count):
        return "title,description\n" + "".join(f"Cap {at},\n" for at in range(count))

    def describe(request, describe=writer.describe):
        if request.title == "Cap 5" and faults:
            raise faults.pop()
        return describe(request)

    faults = [fault]
    monkeypatch.setattr("serve.products.describer.Describer.batch_size", 2)
    monkeypatch.setattr(writer, "describe", describe)
    predict(catalogue(1))
    stopped = predict(catalogue(7))
    assert (stopped.code != 0, "texts written so far are kept" in stopped.err) == (True, True)
    assert len(rows_of(tmp_path / "out.csv")) == 1
    assert writer.titles() == [f"Cap {at}" for at in range(5)]

    assert predict(catalogue(7), "--json").json()["reused"] == 5
    assert writer.titles() == ["Cap 5", "Cap 6"]
    assert [row["generated_description"] for row in rows_of(tmp_path / "out.csv")] == [
        f"New Cap {at}." for at in range(7)
    ]


def test_a_chunk_of_an_export_does_not_grow_with_the_export(tmp_path, monkeypatch):
    def size(count):
        path = write(tmp_path / "shop.csv", "Handle,Title,Tags", *(f"{at},Cap,a long tag {at}" for at in range(count)))
        return len(pickle.dumps(opened("kobe", path).rows.chunks[0]))

    monkeypatch.setattr("workflows.files.chunks.CHUNK_LINES", 50)
    assert size(1000) < 1.5 * size(100)
