"""Reads EB-NeRD: a split's `behaviors.parquet`, with the histories from its `history.parquet`.

The `total_*` and `next_*` columns describe the future, and are never read.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import polars as pl

from workflows.errors import InputError
from workflows.files.chunks import Dataset, digest_of
from workflows.files.columns import Role
from workflows.files.context import ReadContext, Table
from workflows.files.exchange import split
from workflows.files.streams import Stream
from workflows.files.times import TimeParser
from workflows.files.validation import RowValidator
from workflows.files.values import check_ids
from workflows.news.readers.by_user import ByUser
from workflows.news.readers.impressions import MAX_HISTORY, NEEDS_LABELS, as_impressions, check_candidates

NAME = "EB-NeRD"
SHOWN = "articleidsinview"
ROLES = (
    Role("impression", "impressionid", required=True),
    Role("user", "userid", required=True),
    Role("time", "impressiontime", required=True),
    Role("candidates", SHOWN, required=True),
    Role("clicked", "articleidsclicked"),
)

_HISTORY_ROLES = (Role("user", "userid", required=True), Role("history", "articleidfixed", required=True))
_CHUNKS_AT_ONCE = 5


def open_log(label: str, tables: Sequence[Table], histories: Sequence[Stream], context: ReadContext) -> Dataset:
    """Opens a split's impressions, and joins each user's history onto them."""
    lines = context.chunk_lines
    if not histories:
        raise InputError(f"There is no history.parquet beside {label}. Give the folder of one of EB-NeRD's splits.")

    chunked = [table.cut(context.assign(table, ROLES), _CHUNKS_AT_ONCE * lines) for table in tables]
    if context.needs_answers and "clicked" not in context.columns:
        raise InputError(f"{label} has no article_ids_clicked. {NEEDS_LABELS}")
    parse = partial(_behaviors, context.time_parser(chunked, "time"))
    behaviors = context.dataset(label, NAME, [table.dataset(parse) for table in chunked])

    opened = [context.table(stream, _HISTORY_ROLES) for stream in histories]
    files = [table.cut(context.assign(table, _HISTORY_ROLES), lines).dataset(_histories) for table in opened]
    pasts = context.dataset(label, "histories", files)

    with ByUser.for_rows(context, behaviors.lines + 10 * pasts.lines) as by_user:
        by_user.add(behaviors)
        by_user.add(pasts)
        digest = digest_of(behaviors.digest, pasts.digest, lines)
        return by_user.impressions(label, digest, partial(_join, lines))


def _ids(column: str) -> pl.Expr:
    """Parses a list of ids, however it was written: `1 2`, `[1, 2]` or `["1", "2"]`."""
    return pl.col(column).fill_null("").str.extract_all(r"""[^\s,;\[\]"']+""")


def _behaviors(time_parser: TimeParser, validator: RowValidator, part: Any) -> pl.DataFrame:
    rows = check_ids(part.read(validator), "user", validator, part.place)
    rows = time_parser.parse(rows, "time", validator, part.place)
    rows = check_candidates(rows.with_columns(_ids("candidates")), "candidates", validator, part.place)

    labels = pl.lit(None, pl.List(pl.Int8))
    if "clicked" in rows:
        pairs = rows.select("row", "candidates", _ids("clicked")).explode("candidates")
        is_clicked = pl.col("clicked").list.contains(pl.col("candidates")).cast(pl.Int8).alias("labels")
        labels = pl.lit(pairs.select("row", is_clicked).group_by("row", maintain_order=True).agg("labels")["labels"])
    return rows.select("row", pl.col("impression").fill_null(""), "user", "time", "candidates", labels=labels)


def _histories(validator: RowValidator, part: Any) -> pl.DataFrame:
    rows = check_ids(part.read(validator), "user", validator, part.place)
    return rows.select("row", "user", _ids("history").list.tail(MAX_HISTORY))


def _join(lines: int, behaviors: pl.DataFrame, pasts: pl.DataFrame | None) -> Iterator[tuple[int, pl.DataFrame]]:
    empty = pl.DataFrame(schema={"user": pl.String, "history": pl.List(pl.String)})
    pasts = empty if pasts is None else pasts.drop("row").unique("user", keep="last")
    for group, rows in split(behaviors, pl.col("row") // lines):
        yield group, as_impressions(rows.join(pasts, "user", "left").with_columns(pl.col("history").fill_null([])))
