import gzip
from datetime import datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import SAMPLES, needs_samples, write, write_log
from tests.workflows.saving import opened, read, zipped
from workflows.errors import InputError
from workflows.files.lines import cut_lines
from workflows.files.validation import Place, RowValidator
from workflows.news.readers.word_vectors import read_word_vectors
from workflows.storage import Location

TITLES = {"N1": 'He said "no', "N2": "你好", "007": "Bond"}


def product(title, description=None, aspect=None, user_category=None, facts=None):
    return {name: value for name, value in locals().items() if value is not None}


@given(st.lists(st.text("ab 好", max_size=4), min_size=1), st.integers(1, 4), st.integers(1, 9), st.booleans())
def test_chunks_hold_every_line_once_wherever_blocks_end(tmp_path_factory, texts, chunk_lines, block_bytes, crlf):
    texts = [*texts, "last"]
    path = tmp_path_factory.mktemp("lines") / "file"
    path.write_bytes(("\r\n" if crlf else "\n").join([*texts, "", ""]).encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("workflows.storage.BLOCK_BYTES", block_bytes)
        cut = cut_lines(Place("file"), Location.parse(path), chunk_lines)
    assert pl.concat(part.read(RowValidator()) for part in cut.parts).select("row", "line").rows() == list(
        enumerate(texts)
    )
    assert cut.lines == len(texts)


def test_mind(tmp_path):
    log = write_log(tmp_path, [("N1 007", "N2-1 a-b-0"), ("", "N1 N2")], TITLES)
    common = {"user": "U1"}
    assert read("nrms", log) == [
        {
            **common,
            "impression": "1",
            "time": datetime(2019, 11, 9, 13),
            "history": ["N1", "007"],
            "candidates": ["N2", "a-b"],
            "labels": [1, 0],
        },
        {
            **common,
            "impression": "2",
            "time": datetime(2019, 11, 9, 14),
            "history": [],
            "candidates": ["N1", "N2"],
        },
    ]
    assert dict(opened("nrms", log).articles["id", "title"].rows()) == TITLES
    assert read("nrms", log / "behaviors.tsv") == read("nrms", log.as_uri()) == read("nrms", log)


@pytest.mark.parametrize(
    "resave",
    [
        lambda b: b"\xef\xbb\xbf" + b,
        lambda b: b.replace(b"\n", b"\r\n"),
        lambda b: b.replace(b"\n", b"\n\n"),
        bytes.rstrip,
        lambda b: b.decode().encode("utf-16"),
        lambda b: b.decode().encode("gb18030"),
        gzip.compress,
    ],
    ids=["bom", "crlf", "blank lines", "no last break", "UTF-16", "GB18030", "gzip"],
)
def test_the_way_a_file_was_saved_changes_nothing(tmp_path, resave):
    log = write_log(tmp_path, [("N1", "N2-1 007-0"), ("", "N1-0 N2-1")], TITLES)
    write(tmp_path / "shop.title", "跑鞋", "帽子")
    write(tmp_path / "shop.desc", "很好的鞋", "好帽子")

    def everything():
        return read("nrms", log), opened("nrms", log).articles["id", "title"].rows(), read("kobe", tmp_path / "shop")

    expected = everything()
    for path in tmp_path.glob("*.*"):
        path.write_bytes(resave(path.read_bytes()))
    assert everything() == expected


@pytest.mark.parametrize(
    ("file", "line", "message"),
    [
        ("behaviors.tsv", b"2\tU1\tN1-1", "line 2: found 3 tab-separated field.*expected 5"),
        ("behaviors.tsv", b"2\tU1\tsoon\t\tN1-1", "line 2: the time is 'soon'"),
        ("behaviors.tsv", b"2\tU1\t11/9/2019 1:00:00 PM\tN1\t", "line 2: the impression has no candidates"),
        ("behaviors.tsv", b"2\tU1\t11/9/2019 1:00:00 PM\t\tN1-1 N2-2", "line 2: candidate 'N2-2' has no label"),
        ("news.tsv", b"N1\tnews\t\tAnother title", "line 4: article N1 is listed again"),
        ("news.tsv", b"\tnews\t\tTitle", "line 4: the id is empty"),
        ("news.tsv", "N3\tnews\t\t你好".encode("gbk"), "line 4: the line has bytes that are not text"),
    ],
)
def test_a_bad_line_of_a_log_is_named(tmp_path, file, line, message):
    log = write_log(tmp_path, [("N1", "N2-1 007-0")], TITLES)
    with (log / file).open("ab") as sink:
        sink.write(line)
    with pytest.raises(InputError, match=f"{file}, {message}"):
        read("nrms", log)


def test_uneven_spaces_between_ids(tmp_path):
    (row,) = read("nrms", write_log(tmp_path, [(" N1  N2", "N2-1\xa0N1-0 ")], TITLES))
    assert (row["history"], row["candidates"]) == (["N1", "N2"], ["N2", "N1"])


def test_kobe_v2_puts_the_user_category_first(tmp_path):
    write(tmp_path / "a.title", 'iPhone 15 "Pro')
    assert read("kobe", tmp_path / "a") == [product('iPhone 15 "Pro')]
    write(tmp_path / "a.desc", "好")
    write(tmp_path / "a.cond", "<4> <a>")
    write(tmp_path / "a.fact", "one <sep> two")
    for path in (tmp_path / "a", tmp_path / "a.title", tmp_path / "a.desc", tmp_path):
        assert read("kobe", path) == [product('iPhone 15 "Pro', "好", "a", "4", ["one", "two"])]


def test_kobe_v1_loses_the_spaces_between_characters_and_keeps_the_texts_own(tmp_path):
    write(tmp_path / "a.src.str", "<4> <a> " + " ".join("Air Max跑鞋"))
    write(tmp_path / "a.tgt.str", "好 鞋 。")
    assert read("kobe", tmp_path / "a") == [product("Air Max跑鞋", "好鞋。", "a", "4")]


def test_line_aligned_files_in_an_archive(tmp_path):
    (tmp_path / "a.zip").write_bytes(zipped({"d/x.TITLE": "cap", "d/x.desc": "warm", "d/y.title": "hat"}))
    assert read("kobe", tmp_path / "a.zip/d/x") == [product("cap", "warm")]


def test_the_raw_download(tmp_path):
    assert read("kobe", write(tmp_path / "raw.txt", "鞋\t好鞋", "帽")) == [product("鞋", "好鞋"), product("帽")]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.title": ["x", "y"], "a.desc": ["x"]}, r"a\.title has 2, .*a\.desc has 1"),
        ({"a.title": ["x", "", "z"], "a.desc": ["x", "y", "z"]}, r"a\.title, line 2: the title has 0 characters"),
        ({"a.title": ["x", "y"], "a.cond": ["<1> <a>", "1 a"]}, r"a\.cond, line 2: found '1 a'"),
        ({"a.src.str": ["<1> <a> x", "y"]}, r"a\.src\.str, line 2: found 'y'"),
        ({"a.title": []}, r"a\.title is empty"),
        ({"a": ["x\ty", "x\ty", "x\ty\tz"]}, "line 3: found 3 tab-separated"),
        ({"a/one.title": ["x"], "a/two.title": ["x"]}, "holds several data sets"),
        ({}, "There are no products at"),
    ],
)
def test_bad_products_are_named(tmp_path, files, message):
    for name, content in files.items():
        write(tmp_path / name, *content)
    with pytest.raises(InputError, match=message):
        read("kobe", tmp_path / "a")


@pytest.mark.parametrize("header", [[], ["4 2"]], ids=["GloVe", "word2vec"])
def test_word_vectors(tmp_path, header):
    path = write(tmp_path / "vectors", *header, "Paris 1 1", "paris 2 2 ", ". . . 3 3", "Rome 4 4", "PARIS 5 5")
    vectors = read_word_vectors(Location.parse(path), {"paris": 7, "rome": 8, ".": 9}, size=2)
    assert {token: vector.tolist() for token, vector in vectors.items()} == {7: [2, 2], 8: [4, 4]}


@pytest.mark.parametrize(
    ("line", "message"), [("a 1 2 3", "found 3 numbers"), ("a 1 nan", "not a finite number"), ("b 1 2", "none of the")]
)
def test_bad_word_vectors_are_named(tmp_path, line, message):
    with pytest.raises(InputError, match=message):
        read_word_vectors(Location.parse(write(tmp_path / "vectors", line)), {"a": 1}, size=2)


@needs_samples
def test_both_real_layouts_of_taodescribe_agree():
    products = read("kobe", SAMPLES / "taodescribe/valid")
    assert len(products) == 660
    assert read("kobe", SAMPLES / "formats/kobe_v1/valid") == products


@needs_samples
def test_the_real_mind_sample():
    assert len(read("nrms", SAMPLES / "mind/dev")) == 974
    assert len(opened("nrms", SAMPLES / "mind/dev").articles) == 51_282
