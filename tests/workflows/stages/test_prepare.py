import polars as pl
import pytest

from tests.support import prepare, write, write_log
from workflows.errors import InputError
from workflows.files import chunks
from workflows.files.options import ReadOptions
from workflows.news.spec import NRMS
from workflows.stages.task import build_task

TITLES = {name: f"word{name} news" for name in "ABCDEF"}
VALID = ("A", "B-1 C-0")


def every_row(shards):
    return shards.read(range(len(shards.sizes)))


def test_each_click_is_a_row_with_the_newest_history_and_its_own_impressions_negatives(tmp_path):
    log = [("A B gone C", "D-1 E-0 F-1 gone-0"), ("", "A-1 B-0"), ("A", "B-1"), ("A", "B-0 C-0"), VALID]
    _, prepared, _ = prepare(tmp_path, "nrms", write_log(tmp_path / "log", log, TITLES), {"model.history_clicks": 2})
    rows = every_row(prepared.train)
    assert rows.numbers["clicked"].tolist() == [3, 5, 0]
    assert rows.lists["history"].tolist() == [[1, 2], [1, 2], []]
    assert rows.lists["unclicked"].tolist() == [[4], [4], [1]]
    assert [warning.replace(f"{tmp_path}/", "")[:21] for warning in prepared.summary.warnings] == [
        "2 article ids in log/",
        "2 row(s) are skipped,",
    ]


def test_validation_is_the_latest_period_whatever_the_line_order(tmp_path):
    log = write_log(tmp_path / "log", [VALID] * 20, TITLES)
    write(log / "behaviors.tsv", *reversed((log / "behaviors.tsv").read_text().splitlines()))
    _, prepared, _ = prepare(tmp_path, "nrms", log)
    assert pl.concat(prepared.valid_as_read())["impression"].to_list() == ["20", "19"]
    assert sum(prepared.train.sizes) == 18


def test_validation_brings_its_articles_but_no_clicks_words_or_edits_into_training(tmp_path):
    train = write_log(tmp_path / "train", [VALID], TITLES)
    valid = write_log(tmp_path / "valid", [("A", "G-1 C-0")], {"A": "edited", "G": "new"})
    config, prepared, _ = prepare(tmp_path, "nrms", train, valid=valid)
    task = build_task(NRMS, config, prepared)
    training, later = task.snapshot.catalogue, task.valid_snapshot.catalogue
    assert training.titles == list(TITLES.values())
    assert (later.ids, later.titles) == ([*"ABCDEFG"], ["edited", *training.titles[1:], "new"])
    assert later.clicks == [0, 1, 0, 0, 0, 0, 0]
    assert "new" not in task.encoder.tokenizer.vocabulary


def test_word_vectors_start_the_embeddings(tmp_path):
    settings = {"model.embedding_size": 2, "data.word_vectors": str(write(tmp_path / "glove", "news 0.5 -2"))}
    config, prepared, _ = prepare(tmp_path, "nrms", write_log(tmp_path / "log", [VALID] * 2, TITLES), settings)
    task = build_task(NRMS, config, prepared)
    assert task.model.news.embedding.weight[task.encoder.tokenizer.vocabulary["news"]].tolist() == [0.5, -2]


@pytest.mark.parametrize(
    ("log", "message"),
    [
        ([VALID, ("A", "B C")], "line 2: the candidates have no labels"),
        ([VALID], "nothing to train on"),
        ([("A", "x-1 y-0"), VALID], "nothing to train on"),
        ([("A", "B-0"), ("A", "B-1")], "1 impressions of .* have no click and 1 only clicks, which is all"),
    ],
)
def test_a_log_that_cannot_be_learnt_from_is_refused(tmp_path, log, message):
    with pytest.raises(InputError, match=message):
        prepare(tmp_path, "nrms", write_log(tmp_path / "log", log, TITLES))
    assert not list(tmp_path.rglob("summary.json"))


def test_products_are_split_by_title(made_up, tmp_path):
    _, prepared, _ = prepare(tmp_path, "kobe", made_up / "shop/products", {"data.ground": False})
    train, valid = (
        set(map(tuple, every_row(split).lists["title"].tolist())) for split in (prepared.train, prepared.valid)
    )
    assert not train & valid
    assert sum(prepared.train.sizes) + sum(prepared.valid.sizes) == 2400
    assert len(valid) == pytest.approx(0.1 * (len(train) + len(valid)), abs=1)


@pytest.mark.parametrize(("kind", "data"), [("nrms", "news"), ("kobe", "shop/products")])
def test_chunking_changes_neither_rows_nor_fingerprint(made_up, tmp_path, monkeypatch, kind, data):
    knowledge = made_up / "shop/encyclopedia.txt" if kind == "kobe" else None
    _, whole, _ = prepare(tmp_path / "whole", kind, made_up / data, knowledge=knowledge)
    monkeypatch.setattr(chunks, "CHUNK_LINES", 170)
    _, cut, _ = prepare(tmp_path / "cut", kind, made_up / data, knowledge=knowledge)
    assert len(cut.summary.train) > 10
    assert cut.summary.fingerprints == whole.summary.fingerprints
    for name, column in every_row(whole.train).lists.items():
        assert every_row(cut.train).lists[name].tolist() == column.tolist()


def test_prepared_data_is_reused_until_input_knowledge_or_settings_change(tmp_path, capsys):
    raw = write(tmp_path / "raw", "wool cap\twarm", "silk tie\tsmooth")
    dump = write(tmp_path / "dump", "wool\tBaiduCARD\tA fibre.")

    def reused(settings=None):
        prepare(tmp_path, "kobe", raw, settings, dump)
        return "Reusing prepared data" in capsys.readouterr().err

    assert [reused(), reused(), reused({"train.seed": 1}), reused({"model.title_tokens": 9})] == [
        False,
        True,
        True,
        False,
    ]
    write(raw, "wool cap\twarm", "silk tie\tsmoooth")
    assert [reused(), reused()] == [False, True]
    write(dump, "wool\tBaiduCARD\tA fabric.")
    assert not reused()


def test_skipped_rows_are_written_even_when_prepared_data_is_reused(tmp_path, capsys):
    raw, bad = write(tmp_path / "raw", "a\tb", "c", "e\tf"), tmp_path / "bad.jsonl"
    for reused in (False, True):
        prepare(tmp_path, "kobe", raw, read=ReadOptions(skip_bad_rows=str(bad)))
        assert ("Reusing" in capsys.readouterr().err, '"line": 2' in bad.read_text()) == (reused, True)
        bad.unlink()
    with pytest.raises(InputError, match="line 2"):
        prepare(tmp_path, "kobe", raw)


def test_the_mode_follows_the_data_unless_it_is_set(made_up, tmp_path):
    raw, products, dump = (
        write(tmp_path / "raw", "a\tb", "c\td"),
        made_up / "later_shop/products",
        made_up / "shop/encyclopedia.txt",
    )
    cases = [(raw, None), (products, None), (raw, dump), (products, dump)]
    modes = [prepare(tmp_path, "kobe", data, knowledge=knowledge)[0].model.mode for data, knowledge in cases]
    assert modes == ["baseline", "attributes", "knowledge", "full"]
    with pytest.raises(InputError, match="Give --knowledge"):
        prepare(tmp_path, "kobe", products, {"model.mode": "full"})
    with pytest.raises(InputError, match="no attributes"):
        prepare(tmp_path, "kobe", raw, {"model.mode": "attributes"})
