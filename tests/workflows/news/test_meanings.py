"""A log is understood as its owner means it, or the user is asked."""

import json
import shutil
from datetime import datetime

import polars as pl
import pytest

from tests.support import write, write_log
from tests.workflows.saving import opened, read
from workflows.errors import InputError

START = 1750000000
ARTICLES = ["id,title", *(f"{item},Story {item}" for item in "abcdef")]


def log(folder, header, *rows, articles=ARTICLES):
    write(folder / "log/articles.csv", *articles)
    return write(folder / "log/events.csv", header, *rows).parent


def two_lists(yes, no):
    """Gives the rows of two readers, who are each shown three articles and click one."""
    return [
        f"{user},{item},{START + 60 * at},{yes if item == clicked else no}"
        for at, (user, items, clicked) in enumerate([("u", "abc", "b"), ("v", "def", "d")])
        for item in items
    ]


def lists(path, **options):
    return [(row["candidates"], row["labels"]) for row in read("nrms", path, **options)]


def checked(cli, *arguments):
    return json.loads(cli("check", "nrms", *arguments, "--json").out)


TWO_LISTS = [(["a", "b", "c"], [0, 1, 0]), (["d", "e", "f"], [1, 0, 0])]


@pytest.mark.parametrize(
    ("column", "yes", "no"),
    [
        ("event_name", "article_click", "article_impression"),
        ("type", "click", "impression"),
        ("feedback_type", "Read", "Shown"),
        ("target", "1", "0"),
        ("is_read", "True", "False"),
        ("status", "clicked", "ignored"),
        ("what_happened", "click", "impression"),
    ],
)
def test_the_event_column_is_found_by_its_name_or_its_values(tmp_path, column, yes, no):
    assert lists(log(tmp_path, f"user,item,time,{column}", *two_lists(yes, no))) == TWO_LISTS


def test_an_unknown_column_of_flags_is_warned_of_and_the_advice_works(cli, tmp_path):
    path = log(tmp_path, "user,item,time,engaged", *two_lists(1, 0))
    assert any("engaged tells clicks from showings" in each for each in checked(cli, path)["warnings"])
    assert checked(cli, path, "--column", "clicked=engaged")["clicks"] == 2


def test_a_view_beside_a_click_is_asked_about(cli, tmp_path):
    path = log(tmp_path, "user,item,time,event", *two_lists("click", "view"))
    refused = checked(cli, path)
    assert "--clicked V,V" in refused["errors"][0]
    assert refused["sample"][0] == {"id": "a", "title": "Story a"}
    assert lists(path, clicked="click", shown="view") == TWO_LISTS
    assert checked(cli, path, "--clicked", "click,view")["clicks"] == 6
    assert "has no event 'tap'" in checked(cli, path, "--clicked", "tap")["errors"][0]


def test_check_shows_the_clicks_the_span_and_the_articles(cli, tmp_path):
    found = checked(cli, log(tmp_path, "user,item,time,click", *two_lists(1, 0)))
    assert (found["clicks"], [row["id"] for row in found["sample"]]) == (2, list("abcde"))
    first, last = (datetime.fromisoformat(each).replace(tzinfo=None) for each in found["span"])
    assert (first, last) == (datetime(2025, 6, 15, 15, 6, 40), datetime(2025, 6, 15, 15, 7, 40))


@pytest.mark.parametrize(("delay", "labels"), [(20, [0, 1, 0]), (7200, [0, 0, 0])])
def test_a_click_soon_after_its_list_belongs_to_it(tmp_path, delay, labels):
    rows = [*(f"u,{item},{START},impression" for item in "abc"), f"u,b,{START + delay},click"]
    (impression,) = read("nrms", log(tmp_path, "user,item,time,event", *rows))
    assert (impression["labels"], impression["history"]) == (labels, [])


def test_a_reload_is_no_new_target(tmp_path):
    rows = [f"u,a,{START}", f"u,a,{START + 40}", f"v,c,{START}", f"u,b,{START + 90}", f"u,a,{START + 99}"]
    found = read("nrms", log(tmp_path, "user,item,time", *rows))
    targets = [(row["user"], row["candidates"][row["labels"].index(1)], row["history"]) for row in found]
    assert targets == [("u", "a", []), ("v", "c", []), ("u", "b", ["a"])]


@pytest.mark.parametrize("cell", ["a|b|c", "a b c", '"a,b,c"', "\"['a', 'b', 'c']\""])
def test_a_shown_list_may_be_in_one_cell(tmp_path, cell):
    assert lists(log(tmp_path, "user,item,time,impression", f"u,b,{START},{cell}")) == TWO_LISTS[:1]


def test_the_clicks_beside_a_list_may_be_a_list_or_none(tmp_path):
    path = log(tmp_path, "user,time,shown_items,clicked_items", f"u,{START},a|b|c,a|c", f"v,{START},d|e,")
    assert lists(path) == [(["a", "b", "c"], [1, 0, 1]), (["d", "e"], [0, 0])]


def test_a_category_called_show_is_no_showing(cli, tmp_path):
    path = log(tmp_path, "user,item,time,genre", *two_lists("show", "film"))
    assert checked(cli, path)["clicks"] == 6


def test_a_log_of_no_rows_is_refused(cli, tmp_path):
    assert "no rows" in checked(cli, log(tmp_path, "user,item,time,click"))["errors"][0]


@pytest.mark.parametrize("nobody", ["null", "NULL", "nan", "\\N"])
def test_a_placeholder_is_no_user(cli, tmp_path, nobody):
    path = log(tmp_path, "user,item,time,click", *(nobody + row[1:] for row in two_lists(1, 0)))
    assert [(row["user"], row["history"]) for row in read("nrms", path)] == [("", [])] * 2
    assert any("placeholder" in each for each in checked(cli, path)["warnings"])


def test_ids_that_were_saved_as_floats_match(tmp_path):
    rows = [f"7.0,1.0,{START},1", f"7.0,2.0,{START},0"]
    path = log(tmp_path, "user,item,time,click", *rows, articles=["id,title", "1,One", "2,Two"])
    assert lists(path) == [(["1", "2"], [1, 0])]


def test_the_timestamp_wins_over_the_date_and_a_clock_joins_its_date(tmp_path):
    for header, time in (("date,timestamp", START), ("date,time", "15:06:40")):
        path = log(tmp_path, f"user,item,click,{header}", f"u,a,0,2025-06-15,{time}")
        assert read("nrms", path)[0]["time"] == datetime(2025, 6, 15, 15, 6, 40)


def test_columns_may_be_nested_or_numbered(tmp_path):
    path = log(tmp_path, *two_lists(1, 0))
    assert lists(path, columns={"user": "1", "item": "2", "time": "3", "clicked": "4"}) == TWO_LISTS
    (path / "events.csv").unlink()
    rows = (row.split(",") for row in two_lists(1, 0))
    write(
        path / "events.jsonl", *(json.dumps({"user": u, "on": {"ref": i}, "ts": t, "click": c}) for u, i, t, c in rows)
    )
    assert lists(path, columns={"item": "on.ref"}) == TWO_LISTS


def test_files_are_found_by_their_columns_and_other_tables_are_left_alone(tmp_path):
    write(tmp_path / "log/news_taps.csv", "user,item,time,click", *two_lists(1, 0))
    write(tmp_path / "log/stories.csv", *ARTICLES)
    write(tmp_path / "log/users.csv", "user,age", "u,31")
    write(tmp_path / "log/events_calendar.csv", "day,holiday", "2025-06-15,none")
    assert lists(tmp_path / "log") == TWO_LISTS
    assert len(opened("nrms", tmp_path / "log").articles) == 6


def test_titles_may_be_in_the_log(tmp_path):
    path = write(tmp_path / "clicks.csv", "user,item,time,click,title", *(f"{r},On {r[2]}" for r in two_lists(1, 0)))
    assert opened("nrms", path).articles["id", "title"].rows() == [(item, f"On {item}") for item in "abcdef"]


@pytest.mark.parametrize("layout", ["{kind}_{split}.parquet", "{split}/{kind}.parquet"])
def test_each_split_has_its_own_history(tmp_path, layout):
    pl.DataFrame({"article_id": [1, 2, 3], "title": list("abc")}).write_parquet(tmp_path / "articles.parquet")
    for day, (split, history) in enumerate({"train": [1], "val": [1, 2]}.items(), 1):
        shown = {"article_ids_inview": [[2, 3]], "article_ids_clicked": [[1 + day]]}
        tables = {
            "history": {"user_id": [7], "article_id_fixed": [history]},
            "behaviors": {"impression_id": [day], "user_id": [7], "impression_time": [datetime(2025, 6, day)], **shown},
        }
        for kind, table in tables.items():
            pl.DataFrame(table).write_parquet(tmp_path / layout.format(kind=kind, split=split), mkdir=True)

    def histories(split):
        return [row["history"] for row in read("nrms", tmp_path / layout.format(kind="behaviors", split=split))]

    assert histories("train") == [["1"]]
    assert histories("*") == [["1"], ["1", "2"]]


def test_check_fails_where_nothing_can_be_learnt(cli, tmp_path):
    path = write_log(tmp_path / "log", [("a", "x-1 a-0"), ("a", "y-1 z-0")], {"a": "The only story"})
    outcome = cli("check", "nrms", path)
    assert (outcome.code, "Nothing can be learnt" in outcome.out) == (1, True)


def test_a_second_command_changes_no_file_that_the_first_reads(tmp_path, home):
    path = log(tmp_path, "user,item,time,click", *two_lists(1, 0))
    first = opened("nrms", path)
    files = {file: (file.stat().st_ino, file.stat().st_mtime_ns) for file in home.rglob("*") if file.is_file()}
    assert files
    opened("nrms", path)
    opened("nrms", shutil.copytree(path, tmp_path / "copy"))
    assert files == {file: (file.stat().st_ino, file.stat().st_mtime_ns) for file in files}
    assert first.rows.chunks[0].read()["labels"].to_list() == [[0, 1, 0], [1, 0, 0]]


FEEDS = {
    "RSS": """<?xml version="1.0"?><rss version="2.0"><channel><title>Site</title>
        <item><guid isPermaLink="false">a</guid>
        <title><![CDATA[Tom &amp; <b>Jerry</b>]]></title><pubDate>Sun, 15 Jun 2025 06:00:00 EDT</pubDate>
        <category>film</category></item></channel></rss>""",
    "Atom": """<feed xmlns="http://www.w3.org/2005/Atom"><title>Site</title><entry><id>a</id><category term="film"/>
        <title>Tom &amp; Jerry</title><published>2025-06-15T12:00:00+02:00</published></entry></feed>""",
    "WordPress": """[{"id": "a", "title": {"rendered": "Tom &#038; <em>Jerry</em>"}, "category": "film",
        "date_gmt": "2025-06-15T10:00:00"}]""",
}


@pytest.mark.parametrize("feed", FEEDS)
def test_articles_come_from_a_feed_as_plain_text(tmp_path, feed):
    path = log(tmp_path, "user,item,time,click", *two_lists(1, 0))
    articles = opened("nrms", path, articles=str(write(tmp_path / "feed", FEEDS[feed]))).articles
    found = articles["id", "title", "category", "published_at"].rows()
    assert found == [("a", "Tom & Jerry", "film", datetime(2025, 6, 15, 10))]


@pytest.mark.parametrize(
    ("text", "order", "time"),
    [
        ("202506151000", None, datetime(2025, 6, 15, 10)),
        ("25/03/04", "year-first", datetime(2025, 3, 4)),
        ("03.04.2025", None, datetime(2025, 4, 3)),
        ("03.04.2025", "month-first", datetime(2025, 3, 4)),
        ("Sun Jun 15 2025 12:00:00 GMT+0200 (Central European Summer Time)", None, datetime(2025, 6, 15, 10)),
    ],
)
def test_a_time_is_read_as_it_was_meant(tmp_path, text, order, time):
    assert read("nrms", log(tmp_path, "user,item,click,time", f"u,a,0,{text}"), date_order=order)[0]["time"] == time


@pytest.mark.parametrize(
    ("text", "message"), [("25/03/04", "--date-order year-first"), ("1970-01-01", "line 2"), ("2095-01-01", "line 2")]
)
def test_a_doubtful_or_far_time_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read("nrms", log(tmp_path, "user,item,click,time", f"u,a,0,{text}"))
