"""A click log's articles: MIND's `news.tsv`, EB-NeRD's `articles.parquet`, or a publisher's own table."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from workflows.intake.chunks import ROWS_PER_FILE
from workflows.intake.columns import Role
from workflows.intake.delimited import Positional
from workflows.intake.sieve import Sieve
from workflows.intake.streams import Stream
from workflows.intake.times import Clock
from workflows.intake.values import check_ids, one_line
from workflows.readers.reading import CutTable, Reading

NO_ARTICLES = pl.DataFrame(schema={"id": pl.String, "title": pl.String})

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
    digest: str
    table: pl.DataFrame  # `id`, `title` and `published_at`


def read_articles(streams: Sequence[Stream], reading: Reading, with_times: bool) -> Articles:
    """Times that nothing will use are not parsed, so that they cannot stop a run."""
    tables, places = [], []
    for stream in streams:
        table = reading.intake.table(stream, _ROLES, _MIND)
        columns = reading.intake.assign(table, _ROLES)
        used = {role: at for role, at in columns.items() if role in ("id", "title", with_times and "published_at")}
        tables.append(CutTable.of(table, used, 10 * reading.chunk_lines))
        places.append(table.place)
    parse = partial(_articles, reading.clock(tables, "published_at") if with_times and tables else None)
    source = reading.source("the articles", "articles", [table.section(parse) for table in tables])
    parts = [NO_ARTICLES.with_columns(published_at=pl.lit(None, pl.Datetime("us")), row=pl.lit(0, pl.Int64))]
    for chunk in source.chunks:
        rows, bad = chunk.sift()
        parts.append(rows)
        reading.intake.rejects.add(bad, (source.digest, chunk.index))
    rows, sieve = pl.concat(parts).unique(["id", "title"], keep="first", maintain_order=True), Sieve()
    for number, place in enumerate(places):
        again = rows.filter(~pl.col("id").is_first_distinct(), pl.col("row") // ROWS_PER_FILE == number)
        sieve.reject(again.with_columns(pl.col("row") % ROWS_PER_FILE), place, pl.lit(True), _listed_again)
    reading.intake.rejects.add(sieve.bad, source.digest)
    return Articles(source.digest, rows.filter(pl.col("id").is_first_distinct()).drop("row"))


def _listed_again(row: dict) -> str:
    return f"article {row['id']} is listed again with another title. Keep one of the two lines."


def _articles(clock: Clock | None, sieve: Sieve, part: Any) -> pl.DataFrame:
    rows = check_ids(part.read(sieve), "id", sieve, part.place)
    if clock and "published_at" in rows:
        rows = clock.parse(rows, "published_at", sieve, part.place, optional=True)
    else:
        rows = rows.with_columns(published_at=pl.lit(None, pl.Datetime("us")))
    return rows.select("id", one_line(rows["title"].fill_null("")), "published_at", "row")
