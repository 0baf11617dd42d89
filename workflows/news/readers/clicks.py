"""Reads the clicks of any log, without its showings, for a database to take."""

from collections.abc import Iterator

import polars as pl

from workflows.files.columns import Role
from workflows.files.context import ReadContext
from workflows.news.readers import own_log
from workflows.news.readers.discovery import find_tables, is_ebnerd, is_mind, open_click_log
from workflows.terminal import tracked

_EXTRA_ROLES = (Role("type", ranked=True), Role("value", "price amount revenue", ranked=True))
_SHOWINGS = ("impression", "shown")
_COLUMNS = ("user", "item", "time", "type", "value")


def read_clicks(path: str, context: ReadContext) -> Iterator[pl.DataFrame]:
    """Yields tables of `user`, `item`, `time` in epoch seconds, `type` and `value`, once every row has been checked."""
    label, tables, _, _ = find_tables(path, context)
    if is_ebnerd(tables) or is_mind(tables):
        log = open_click_log(path, context, needs_articles=False)
        context.screen(log.rows)
        yield from _of_impressions(pl.concat(map(_without_showings, log.tables("Reading"))))
        return

    events = own_log.open_events(label, tables, (*own_log.ROLES, *_EXTRA_ROLES), context)
    context.screen(events)
    word = pl.col("type").str.to_lowercase()
    for chunk in tracked(events.chunks, "Importing", len(events.chunks)):
        clicks = chunk.read().filter(pl.col("clicked") & ~word.fill_null("").is_in(_SHOWINGS))
        for unknown in sorted(set(clicks.select(word.drop_nulls())["type"]) - {"", *own_log.TYPES})[:10]:
            context.say(f"Rows of the type {unknown[:40]!r} count as plain clicks. If they are not, remove them.")
        value = pl.col("value").cast(pl.Float64, strict=False)
        yield (
            clicks.with_columns(
                time=_seconds(),
                type=pl.when(word.is_in(own_log.TYPES)).then(word).otherwise(pl.lit("click")),
                value=pl.when(value.is_finite()).then(value),
            ).select(_COLUMNS)
        )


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
