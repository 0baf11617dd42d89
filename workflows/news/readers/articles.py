"""Reads a click log's articles: MIND's `news.tsv`, EB-NeRD's `articles.parquet`, or a publisher's own table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from modeling.nrms.catalogue import Article
from workflows.errors import InputError
from workflows.files.chunks import ROWS_PER_FILE, ChunkedFile
from workflows.files.columns import Role
from workflows.files.context import ReadContext
from workflows.files.delimited import Positional
from workflows.files.streams import Stream
from workflows.files.times import TimeParser
from workflows.files.validation import RowValidator
from workflows.files.values import check_ids, one_line

NO_ARTICLES = pl.DataFrame(
    schema={**dict.fromkeys(("id", "title", "category", "abstract"), pl.String), "published_at": pl.Datetime("us")}
)

_ROLES = (
    Role("id", "articleid newsid itemid contentid storyid postid docid nid 文章id 新闻id 编号", required=True),
    Role("title", "headline articletitle newstitle name 标题 文章标题 新闻标题", required=True),
    Role("category", "categorystr section 分类 类别 栏目", ranked=True),
    Role("abstract", "subtitle summary description 摘要", ranked=True),
    Role("published_at", "publishedtime published publishtime publishdate publisheddate pubdate 发布时间", ranked=True),
)
_MIND = Positional(
    ("id", "category", "subcategory", "title", "abstract", "url", "title_entities", "abstract_entities"), required=4
)


@dataclass(frozen=True)
class Articles:
    """A table of articles, with a digest of what it was read from."""

    digest: str
    table: pl.DataFrame  # It has the columns of `NO_ARTICLES`.


def articles_in(table: pl.DataFrame) -> list[Article]:
    """Converts a table of articles into the model's records, with publication times in epoch seconds."""
    return list(map(Article._make, table.with_columns(pl.col("published_at").dt.epoch("us") / 10**6).iter_rows()))


def read_articles(streams: Sequence[Stream], context: ReadContext, with_times: bool) -> Articles:
    """Reads the files as one table with a row for each id.

    Unless `with_times` is set, a publication time that cannot be read counts as unknown, and does not stop the run.
    """
    tables, places = [], []
    for stream in streams:
        table = context.table(stream, _ROLES, _MIND)
        tables.append(table.cut(context.assign(table, _ROLES), 10 * context.chunk_lines))
        places.append(table.place)
    parse = partial(_articles, _time_parser(tables, context, with_times), None if with_times else context.say)
    dataset = context.dataset("the articles", "articles", [table.dataset(parse) for table in tables])

    parts = [NO_ARTICLES.with_columns(row=pl.lit(0, pl.Int64))]
    for chunk in dataset.chunks:
        rows, bad = chunk.parse_rows()
        parts.append(rows)
        context.rejects.add(bad, (dataset.digest, chunk.index))

    rows = pl.concat(parts).unique(["id", "title"], keep="first", maintain_order=True)
    validator = RowValidator()
    for number, place in enumerate(places):
        again = rows.filter(~pl.col("id").is_first_distinct(), pl.col("row") // ROWS_PER_FILE == number)
        validator.reject(again.with_columns(pl.col("row") % ROWS_PER_FILE), place, pl.lit(True), _listed_again)
    context.rejects.add(validator.bad, dataset.digest)
    return Articles(dataset.digest, rows.filter(pl.col("id").is_first_distinct()).drop("row"))


def _listed_again(row: dict) -> str:
    return f"article {row['id']} is listed again with another title. Keep one of the two lines."


def _time_parser(tables: Sequence[ChunkedFile], context: ReadContext, with_times: bool) -> TimeParser | None:
    try:
        return context.time_parser(tables, "published_at") if tables else None
    except InputError as error:
        if with_times:
            raise
        context.say(f"{error} Until then, the articles' ages are unknown.")
        return None


def _articles(
    time_parser: TimeParser | None, forgive: Callable[[str], None] | None, validator: RowValidator, part: Any
) -> pl.DataFrame:
    """Parses one part of a file. With `forgive`, unreadable times are reported to it and reject no row."""
    rows = check_ids(part.read(validator), "id", validator, part.place)
    if not time_parser or "published_at" not in rows:
        rows = rows.with_columns(published_at=pl.lit(None, pl.Datetime("us")))
    elif forgive:
        dated = time_parser.parse(rows, "published_at", RowValidator(), part.place, optional=True)
        dated = dated.select("row", "published_at")
        if len(dated) < len(rows):
            forgive(f"{len(rows) - len(dated):,} unreadable publication time(s) in {part.place.file} count as unknown.")
        rows = rows.drop("published_at").join(dated, "row", "left", maintain_order="left")
    else:
        rows = time_parser.parse(rows, "published_at", validator, part.place, optional=True)

    rows = rows.with_columns(pl.lit("").alias(name) for name in ("category", "abstract") if name not in rows)
    texts = (one_line(rows[name].fill_null("")) for name in ("title", "category", "abstract"))
    return rows.select("id", *texts, "published_at", "row")
