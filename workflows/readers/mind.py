"""MIND's click logs: `behaviors.tsv` beside `news.tsv`."""

import re

import polars as pl

from workflows.errors import InputError
from workflows.readers.lines import Lines, Source, fields
from workflows.storage import Location

_NEWS_FIELDS = (
    "id",
    "category",
    "subcategory",
    "title",
    "abstract",
    "url",
    "title_entities",
    "abstract_entities",
)


def open_click_log(path: str, chunk_lines: int | None) -> tuple[Source, Source]:
    """The impressions and the news."""
    location = Location.parse(path)
    if location.is_file():
        behaviors, news = location, location.parent / "news.tsv"
    elif location.is_folder():
        behaviors, news = location / "behaviors.tsv", location / "news.tsv"
    else:
        raise InputError(f"{location} does not exist. Give a folder that holds behaviors.tsv and news.tsv.")
    for file in (behaviors, news):
        if not file.is_file():
            raise InputError(f"{file} does not exist. A click log is a folder with behaviors.tsv and news.tsv.")
    return Source.of(str(behaviors), [behaviors], _impressions, chunk_lines), Source.of(str(news), [news], _news)


def _news(lines: Lines) -> pl.DataFrame:
    rows = fields(lines, _NEWS_FIELDS, required=4)
    lines.reject(rows, pl.col("id") == "", lambda _: "the id is empty. Fill it in or remove the line.")
    return rows.select("row", "id", "title")


def read_articles(news: Source) -> pl.DataFrame:
    rows = pl.concat(chunk.read() for chunk in news.chunks).unique(["id", "title"], keep="first", maintain_order=True)
    if rows.is_empty():
        raise InputError(f"{news.label} has no articles. Give a file that holds data.")
    news.chunks[0].parts[0].reject(
        rows,
        ~pl.col("id").is_first_distinct(),
        lambda row: f"article {row['id']} is listed again with another title. Keep one of the two lines.",
    )
    return rows.drop("row")


def _impressions(lines: Lines) -> pl.DataFrame:
    rows = fields(lines, ("impression", "user", "when", "history", "shown")).with_columns(
        pl.col("history", "shown").str.extract_all(r"\S+"),
        time=pl.col("when").str.to_datetime("%m/%d/%Y %I:%M:%S %p", strict=False),
    )
    shown, item = pl.col("shown"), pl.element()
    rows = rows.with_columns(labelled=shown.list.eval(item.str.contains(r".-[01]$")).list.sum())
    lines.reject(
        rows,
        pl.col("time").is_null(),
        lambda row: f"the time is {row['when'][:40]!r}. Write it month first, like 11/9/2019 2:14:46 PM.",
    )
    lines.reject(rows, shown.list.len() == 0, lambda _: "the impression has no candidates. Remove the line.")
    lines.reject(
        rows,
        pl.col("labelled").is_between(0, shown.list.len(), closed="none"),
        lambda row: (
            f"candidate {next(id for id in row['shown'] if not re.search('.-[01]$', id))[:40]!r} has no label, "
            "though others do. End each with -1 (clicked) or -0."
        ),
    )
    labelled = pl.col("labelled") > 0
    return rows.select(
        "row",
        "impression",
        "user",
        "time",
        "history",
        candidates=pl.when(labelled).then(shown.list.eval(item.str.head(-2))).otherwise(shown),
        labels=pl.when(labelled).then(shown.list.eval(item.str.ends_with("1").cast(pl.Int8))),
    )


def require_labels(impressions: pl.DataFrame, source: str) -> None:
    if len(unlabelled := impressions.filter(pl.col("labels").is_null())):
        raise InputError(
            f"{source}, line {unlabelled['row'][0] + 1}: the candidates have no labels (N123-1 or N123-0). "
            "Training and evaluation need them; `copydesk predict` does not."
        )
