"""Reads MIND's impressions from `behaviors.tsv`."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import polars as pl

from workflows.files.chunks import Dataset
from workflows.files.columns import Role
from workflows.files.context import ReadContext, Table
from workflows.files.header import Header
from workflows.files.times import TimeParser
from workflows.files.validation import RowValidator
from workflows.files.values import id_lists, without_placeholders
from workflows.news.readers.impressions import NEEDS_LABELS, NO_USER, as_impressions, check_candidates, check_times

NAME = "MIND"
FIELDS = Header(("impression", "user", "time", "history", "candidates"), fewest=5)
# These roles are for a copy of the file that has been given a header.
ROLES = (
    Role("impression", "impressionid id", required=True),
    Role("user", "userid", required=True),
    Role("time", "timestamp", required=True),
    Role("history", required=True),
    Role("candidates", "impressions", required=True),
)


def open_log(label: str, tables: Sequence[Table], context: ReadContext) -> Dataset:
    typed = ("time", "history", "candidates")
    chunked = [table.cut(context.assign(table, ROLES), context.chunk_lines, typed) for table in tables]
    parse = partial(_impressions, context.time_parser(chunked, "time", mind=True), context.needs_answers)
    return context.dataset(label, NAME, [table.dataset(parse) for table in chunked])


def _impressions(time_parser: TimeParser, answers: bool, validator: RowValidator, part: Any) -> pl.DataFrame:
    rows = time_parser.parse(part.read(validator), "time", validator, part.place)
    rows = check_times(rows, validator, part.place)
    rows = without_placeholders(rows, "user", validator, part.place, "Such a row has no user.", NO_USER)
    rows = rows.with_columns(id_lists(rows["history"]), id_lists(rows["candidates"]))
    rows = check_candidates(rows, "candidates", validator, part.place)

    shown = pl.col("candidates")
    item = pl.element()
    labelled = pl.col("labelled")
    rows = rows.with_columns(labelled=shown.list.eval(item.str.ends_with("-0") | item.str.ends_with("-1")).list.sum())
    rows = validator.reject(rows, part.place, labelled.is_between(0, shown.list.len(), closed="none"), _partly_labelled)
    if answers:
        cause = f"the candidates have no labels (N123-1 or N123-0). {NEEDS_LABELS}"
        rows = validator.reject(rows, part.place, labelled == 0, cause)

    return as_impressions(
        rows.with_columns(
            pl.col("impression", "user").fill_null(""),
            candidates=pl.when(labelled > 0).then(shown.list.eval(item.str.head(-2))).otherwise(shown),
            labels=pl.when(labelled > 0).then(shown.list.eval(item.str.ends_with("1").cast(pl.Int8))),
        )
    )


def _partly_labelled(row: dict) -> str:
    first = next(candidate for candidate in row["candidates"] if not candidate.endswith(("-0", "-1")))
    return f"candidate {first[:40]!r} has no label, though others do. End each with -1 (clicked) or -0."
