"""Reads the clicks of any log, without its showings, for a database to take."""

from collections.abc import Iterator

import polars as pl

from workflows.files.columns import Role
from workflows.files.context import ReadContext
from workflows.news.readers.discovery import open_click_log
from workflows.news.readers.events import ROLES, open_events
from workflows.news.readers.log_files import LogFiles, is_ebnerd, is_mind
from workflows.terminal import tracked

_EXTRA_ROLES = (Role("type", ranked=True), Role("value", "price amount revenue", ranked=True))
_COLUMNS = ("user", "item", "time", "type", "value")


def read_clicks(path: str, context: ReadContext) -> Iterator[pl.DataFrame]:
    """Yields tables of `user`, `item`, `time` in epoch seconds, `type` and `value`, once every row has been checked."""
    files = LogFiles.find(path, context)
    if is_ebnerd(files.tables[0]) or is_mind(files.tables[0]):
        log = open_click_log(path, context, needs_articles=False)
        context.screen(log.rows)
        yield from _of_impressions(pl.concat(map(_without_showings, log.tables("Reading"))))
        return

    events = open_events(files.label, files.tables, (*ROLES, *_EXTRA_ROLES), context, allows_future=True)
    context.screen(events)
    value = pl.col("value").cast(pl.Float64, strict=False)
    for chunk in tracked(events.chunks, "Importing", len(events.chunks)):
        clicks = chunk.read().filter("clicked", pl.col("user") != "")
        yield clicks.with_columns(time=_seconds(), value=pl.when(value.is_finite()).then(value)).select(_COLUMNS)


def _seconds() -> pl.Expr:
    return pl.col("time").dt.epoch("us") / 10**6


def _without_showings(impressions: pl.DataFrame) -> pl.DataFrame:
    places = pl.col("labels").list.eval(pl.element().eq(1).arg_true())
    rows = impressions.filter(pl.col("user") != "")
    return rows.select("user", "history", time=_seconds(), item=pl.col("candidates").list.gather(places))


def _of_impressions(impressions: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Yields each user's first history, and then the clicks. Its reads have no times, so they are dated just before."""
    first = impressions.sort("time").unique("user", keep="first", maintain_order=True)
    reads = first.select("user", "time", item="history").explode("item", empty_as_null=False)
    reads = reads.with_columns(time=pl.col("time") - pl.int_range(pl.len(), 0, -1).over("user"), type=pl.lit("history"))
    clicks = impressions.explode("item", empty_as_null=False).with_columns(type=pl.lit("click"))
    for table in (reads, clicks):
        yield table.with_columns(value=pl.lit(None, pl.Float64)).select(_COLUMNS)
