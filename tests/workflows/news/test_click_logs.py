import zipfile
from datetime import datetime, timedelta

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import SAMPLES, needs_samples, write, write_log
from tests.workflows.saving import FORMATS, SAVINGS, opened, parquet, read, zipped
from workflows.errors import InputError
from workflows.files import chunks

ARTICLES = [["Article ID", "Headline"], ["007", "你好, 世界"], ["NA", 'He said "no"'], ["1234567890123456789", "Big"]]
A, B, C = (row[0] for row in ARTICLES[1:])
NOON = datetime(2025, 3, 14, 12)
EVENTS = [
    ["user_id", "article_id", "timestamp", "clicked", "impression_id"],
    ["u", A, "2025-03-14 12:00:00", "no", "i1"],
    ["u", B, "2025-03-14 12:00:00", "0", "i1"],
    ["u", C, "2025-03-13 09:00:00", "1", ""],
    ["u", B, "2025-03-14 12:00:30", "TRUE", "i1"],
    ["v", A, "2025-03-14 13:00:00", "false", "i2"],
    ["u", A, "2025-03-14 13:00:00", "Yes", ""],
    ["u", C, "2025-03-14 13:00:00", "0", ""],
]
ONE = NOON + timedelta(hours=1)
IMPRESSIONS = [
    {"impression": "i1", "user": "u", "time": NOON, "history": [C], "candidates": [A, B], "labels": [0, 1]},
    {"impression": "i2", "user": "v", "time": ONE, "history": [], "candidates": [A], "labels": [0]},
    {
        "impression": "u@2025-03-14T13:00:00",
        "user": "u",
        "time": ONE,
        "history": [C, B],
        "candidates": [A, C],
        "labels": [1, 0],
    },
]


def own_log(folder, events, articles=ARTICLES, saving="CSV"):
    (folder := folder / "log").mkdir(exist_ok=True)
    (folder / "Events.dat").write_bytes(SAVINGS[saving](events))
    (folder / "articles.dat").write_bytes(SAVINGS[saving](articles))
    return folder


@pytest.mark.parametrize("saving", SAVINGS)
def test_every_way_of_saving_an_own_log_reads_the_same(tmp_path, saving):
    log = own_log(tmp_path, EVENTS, saving=saving)
    assert read("nrms", log) == IMPRESSIONS
    assert opened("nrms", log).articles["id", "title"].rows() == list(map(tuple, ARTICLES[1:]))


def test_a_log_may_be_named_by_a_file_an_archive_or_a_folder_of_parts(tmp_path):
    log = own_log(tmp_path, EVENTS)
    parts = {"log/articles.csv": SAVINGS["CSV"](ARTICLES), "log/events-1.csv": SAVINGS["CSV"](EVENTS[:3])}
    (tmp_path / "a.zip").write_bytes(zipped(parts | {"log/events-2.json": SAVINGS["JSON"](EVENTS[:1] + EVENTS[3:])}))
    for path in (log / "Events.dat", log / "articles.dat", log / "E*", tmp_path / "a.zip", tmp_path / "a.zip/log"):
        assert read("nrms", path) == IMPRESSIONS
    (log / "events").mkdir()
    (log / "Events.dat").rename(log / "events/part-0")
    assert read("nrms", log) == IMPRESSIONS


events = st.tuples(st.sampled_from("uvw"), st.sampled_from([A, B, C]), st.integers(0, 4), st.booleans())


@given(st.lists(events, max_size=25), st.sampled_from(list(FORMATS)), st.integers(1, 3), st.integers(2, 30))
def test_regrouping_matches_a_plain_loop(tmp_path_factory, rows, form, chunk_lines, bucket_rows):
    rows = [
        (user, item, NOON + timedelta(hours=hour), click) for user, item, hour, click in [*rows, ("u", A, 0, False)]
    ]
    table = [["user", "item", "time", "clicked"], *([*row[:2], str(row[2]), str(row[3])] for row in rows)]
    shown = {}
    for user, item, time, click in rows:
        labels = shown.setdefault((user, time), {})
        labels[item] = labels.get(item, 0) | click
    clicks = sorted(dict.fromkeys(row for row in rows if row[3]), key=lambda row: row[2])
    expected = [
        (user, time, [row[1] for row in clicks if row[0] == user and row[2] < time], [*labels], [*labels.values()])
        for (user, time), labels in shown.items()
        if not all(labels.values())
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chunks, "CHUNK_LINES", chunk_lines)
        patch.setattr("workflows.news.readers.by_user.BUCKET_ROWS", bucket_rows)
        found = read("nrms", own_log(tmp_path_factory.mktemp("log"), table, saving=form))
    assert [tuple(row.values())[1:] for row in found] == expected


def test_clicks_alone_get_negatives_that_were_live_and_never_read(tmp_path, capsys):
    published = {
        "old": "2025-01-01",
        "future": "2025-03-15",
        **dict.fromkeys(("read", "later", "x", "y"), "2025-03-13"),
    }
    articles = [["id", "title", "published_at"], *([name, name, when] for name, when in published.items())]
    clicks = [["user", "item", "time"], ["u", "read", str(NOON)], ["u", "later", str(ONE)]]
    first, second = read("nrms", own_log(tmp_path, clicks, articles))
    assert (first["candidates"][0], sorted(first["candidates"][1:]), first["labels"]) == ("read", ["x", "y"], [1, 0, 0])
    assert (first["history"], second["history"]) == ([], ["read"])
    assert "has clicks only" in capsys.readouterr().err


def test_without_publication_times_an_article_is_live_from_its_first_click(tmp_path):
    clicks = [["user", "item", "time"], ["u", A, str(NOON)], ["v", B, str(ONE)]]
    assert [row["candidates"] for row in read("nrms", own_log(tmp_path, clicks))] == [[A], [B, A]]


def times(tmp_path, *texts, **options):
    table = [["user", "item", "time", "clicked"], *([f"u{at}", A, text, 0] for at, text in enumerate(texts))]
    return [row["time"] for row in read("nrms", own_log(tmp_path, table), **options)]


@pytest.mark.parametrize(
    "text",
    [
        *("2025-03-14T13:05:00", "2025-03-14 13:05", "2025/3/14 13:05:00.000", "20250314130500", "20250314T130500Z"),
        *("3/14/2025 1:05:00 PM", "03/14/25 13:05", "14/03/2025 13:05", "14.03.2025 13:05:00", "14-Mar-25 1:05 pm"),
        *(
            "2025年3月14日 13:05",
            "2025年03月14日 下午1点05分",
            "March 14, 2025 at 1:05 PM",
            "Fri, 14 Mar 2025 13:05:00 GMT",
        ),
        *("2025-03-14T21:05:00+08:00", "2025-03-14 08:05:00 -0500", "2025-03-14 13:05:00 UTC"),
        *("1741957500", "1741957500000", "1741957500.0", "1741957500000000000"),
    ],
)
def test_spellings_of_a_time(tmp_path, text):
    assert times(tmp_path, text) == [datetime(2025, 3, 14, 13, 5)]


def test_the_order_of_day_and_month_is_never_guessed(tmp_path):
    with pytest.raises(InputError, match=r"'03/04/2025' could have the day or the month first.*--date-order"):
        times(tmp_path, "03/04/2025", "04/04/2025")
    assert times(tmp_path, "03/04/2025", date_order="month-first") == [datetime(2025, 3, 4)]
    assert times(tmp_path, "03/04/2025", "13/04/2025")[0] == times(tmp_path, "03.04.2025")[0] == datetime(2025, 4, 3)
    with pytest.raises(InputError, match="line 4: the time '04/13/2025', read day-first"):
        times(tmp_path, "13/04/2025", "14/04/2025", "04/13/2025")


def test_times_with_and_without_a_zone_need_the_zone(tmp_path):
    texts = ("2025-03-14T12:00:00Z", "2025-03-14 20:00:00")
    with pytest.raises(InputError, match=r"line 3: .*--timezone"):
        times(tmp_path, *texts)
    assert times(tmp_path, *texts, timezone="Asia/Shanghai") == [NOON, NOON]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (["", A, str(NOON), "1", ""], "the user is empty"),
        (["u", "1.23457E+18", str(NOON), "1", ""], "has lost digits"),
        (["u", A, "2025-02-30", "1", ""], "the time is '2025-02-30'"),
        (["u", A, "45730.5", "1", ""], "the time is '45730.5'"),
        (["u", A, str(NOON), "maybe", ""], "clicked is 'maybe'"),
    ],
)
def test_a_bad_event_is_named(tmp_path, row, message):
    with pytest.raises(InputError, match=f"Events.dat, line 9: .*{message}"):
        read("nrms", own_log(tmp_path, [*EVENTS, row]))


def test_a_long_id_that_a_spreadsheet_holds_as_a_number_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"row 9: .*has lost digits"):
        read("nrms", own_log(tmp_path, [*EVENTS, ["u", int(C), NOON, True, None]], saving="xlsx"))


@pytest.mark.parametrize("saving", ["CSV", "UTF-16", "xlsx", "quoted CSV with CRLF"])
def test_mind_after_a_spreadsheet_has_saved_it(tmp_path, saving):
    log = write_log(
        tmp_path / "log", [("N1", "N2-1 N1-0"), ("", "N1-1 N2-0")], {"N1": 'He said "no", twice', "N2": "b"}
    )
    expected = read("nrms", log), opened("nrms", log).articles["id", "title"].rows()
    for path in log.iterdir():
        path.write_bytes(SAVINGS[saving]([line.split("\t") for line in path.read_text().splitlines()]))
    assert (read("nrms", log), opened("nrms", log).articles["id", "title"].rows()) == expected


def test_a_folder_of_several_splits_is_not_read_as_one(tmp_path):
    for split in ("train", "dev"):
        write_log(tmp_path / "mind" / split, [("", "N1-1")], {"N1": "a"})
    with pytest.raises(InputError, match=r"several data sets. Give one: .*dev, .*train"):
        read("nrms", tmp_path / "mind")


def write_ebnerd(folder, labelled=True):
    header = ["impression_id", "user_id", "impression_time", "article_ids_inview", "article_ids_clicked"]
    behaviors = [header, [9, 1, NOON, [5, 6, 7], [7, 5]], [3, 2, ONE, [6, 5], [5]]]
    write(folder / "train/.keep")
    (folder / "train/behaviors.parquet").write_bytes(parquet([row[: 4 + labelled] for row in behaviors]))
    (folder / "train/history.parquet").write_bytes(parquet([["user_id", "article_id_fixed"], [1, [6, 5]]]))
    titles = [["article_id", "title", "subtitle", "published_time"], *([n, f"Blå {n}", "", NOON] for n in (5, 6, 7))]
    (folder / "articles.parquet").write_bytes(parquet(titles))
    return folder / "train"


def test_ebnerd(tmp_path):
    split = write_ebnerd(tmp_path / "ebnerd")
    assert read("nrms", split) == [
        {
            "impression": "9",
            "user": "1",
            "time": NOON,
            "history": ["6", "5"],
            "candidates": [*"567"],
            "labels": [1, 0, 1],
        },
        {"impression": "3", "user": "2", "time": ONE, "history": [], "candidates": ["6", "5"], "labels": [0, 1]},
    ]
    files = {str(path.relative_to(tmp_path)): path.read_bytes() for path in tmp_path.glob("ebnerd/**/*.parquet")}
    (tmp_path / "all.zip").write_bytes(zipped(files))
    for path in (split, split / "behaviors.parquet", tmp_path / "all.zip/ebnerd/train"):
        assert opened("nrms", path).articles["id", "title"].rows() == [(n, f"Blå {n}") for n in "567"]


@pytest.mark.parametrize(("write_test", "member"), [(write_ebnerd, "predictions.txt"), (None, "prediction.txt")])
def test_a_submission_is_a_zip_with_the_leaderboards_file_name(cli, nrms_bundle, tmp_path, write_test, member):
    log = (
        write_test(tmp_path, labelled=False)
        if write_test
        else write_log(tmp_path / "log", [("", "a b c"), ("", "a b")], {"a": "x"})
    )
    assert cli("predict", nrms_bundle, "--data", log, "--output", tmp_path / "out.zip").code == 0
    lines = zipfile.ZipFile(tmp_path / "out.zip").read(member).decode().splitlines()
    assert [sorted(line.split(" ")[1][1:-1].split(",")) for line in lines] == [[*"123"], [*"12"]]


@needs_samples
def test_the_real_ebnerd_sample_matches_its_files():
    folder = SAMPLES / "formats/ebnerd"
    pasts = dict(pl.read_parquet(folder / "history.parquet").select("user_id", "article_id_fixed").rows())
    for row, raw in zip(read("nrms", folder), pl.read_parquet(folder / "behaviors.parquet").to_dicts(), strict=True):
        assert (row["impression"], row["time"]) == (str(raw["impression_id"]), raw["impression_time"])
        assert row["history"] == list(map(str, pasts[raw["user_id"]][-500:]))
        assert row["candidates"] == list(map(str, raw["article_ids_inview"]))
        assert row["labels"] == [each in raw["article_ids_clicked"] for each in raw["article_ids_inview"]]


@needs_samples
def test_minds_news_with_all_its_columns(tmp_path):
    lines = (SAMPLES / "formats/mind/news_all_columns.tsv").read_text().splitlines()
    write(write_log(tmp_path / "log", [("", "N1-1")], {}) / "news.tsv", *lines)
    expected = [(fields[0], " ".join(fields[3].split())) for fields in (line.split("\t") for line in lines)]
    assert opened("nrms", tmp_path / "log").articles["id", "title"].rows() == expected
