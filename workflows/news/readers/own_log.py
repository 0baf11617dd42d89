"""Groups the events of a publisher's own log into impressions, each with its user's history."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from typing import Any

import polars as pl
import pyarrow as pa

from workflows.errors import InputError
from workflows.files import limits
from workflows.files.chunks import ROWS_PER_FILE, Dataset, Parse, digest_of
from workflows.files.context import ReadContext, Table
from workflows.files.exchange import split
from workflows.files.validation import Place
from workflows.news.readers.articles import Articles
from workflows.news.readers.by_user import ByUser
from workflows.news.readers.events import ROLES, open_events
from workflows.news.readers.impressions import DRAWN, MAX_HISTORY, as_impressions, made_up_ids, span_of, too_many
from workflows.news.readers.negatives import NEGATIVES, LiveArticles, click_spans

NAME = "a publisher's own log"
CLICKS_ONLY = f"{NAME} of clicks"

_EVENTS_PER_IMPRESSION = 20  # This is a rough figure, which is enough to size chunks by.
_VISIT = timedelta(minutes=30)  # A click may come this long after its list, and a reload this long after its click.
_ANONYMOUS = "\0"  # No id has this character, so it marks the users that are made up for anonymous events.


def open_log(
    label: str, tables: Sequence[Table], read_articles: Callable[[bool], Articles], context: ReadContext
) -> tuple[str, Dataset, Articles]:
    """Groups the events into impressions, and returns the format's name, the impressions and the articles.

    `read_articles` is told whether their times of publication are needed.
    """
    lines = context.chunk_lines
    events = open_events(label, tables, ROLES, context)
    chunks = [replace(chunk, parse=partial(_with_every_user, chunk.parse)) for chunk in events.chunks]

    with ByUser.for_rows(context, events.lines) as by_user:
        summaries = by_user.add(replace(events, chunks=chunks), _Summary.of)
        if context.understood.clicks is None:
            context.understood.clicks = sum(each.clicks for each in summaries)
            context.understood.span = span_of([time for each in summaries for time in each.extremes])
        shows_negatives = any(each.showings for each in summaries)
        articles = read_articles(not shows_negatives)

        live = None
        if summaries and not shows_negatives:
            live = LiveArticles.of(articles.table, pl.concat(each.spans for each in summaries))
            context.say(
                f"{label} has clicks only, so each is set against up to {NEGATIVES} articles that were live at the "
                "time. Scores are not comparable with those on shown articles."
            )

        rows_per_group = lines if live else lines * _EVENTS_PER_IMPRESSION
        join = _Join([table.place for table in tables], rows_per_group, live)
        digest = digest_of(events.digest, articles.digest, lines)
        format_name = CLICKS_ONLY if live else NAME
        return format_name, by_user.impressions(label, digest, join), articles


def _with_every_user(parse: Parse, *arguments: Any) -> pl.DataFrame:
    """Gives each anonymous visit a user of its own, so that it has no history and is in nobody else's."""
    events = parse(*arguments).drop("type", "value")
    if not (events["user"] == "").any():
        return events
    visit = pl.when(impression="").then(pl.col("time").cast(pl.String)).otherwise("impression")
    return events.with_columns(user=pl.when(user="").then(_ANONYMOUS + visit).otherwise("user"))


def impressions_of_clicks(clicks: pl.DataFrame, articles: pl.DataFrame, wanted: pl.Expr) -> pl.DataFrame:
    """Makes an impression of each wanted click, with drawn negatives and a history of its user's earlier clicks."""
    clicks = clicks.sort("user", "time", "row")
    rows = _with_history_range(clicks.filter(wanted).select("row", "user", "time", "item", "impression"), clicks)
    rows = LiveArticles.of(articles, click_spans(clicks)).with_negatives(rows, clicks)
    return as_impressions(rows.with_columns(history=_gathered(clicks["item"], rows))).with_columns(origin=pl.lit(DRAWN))


@dataclass(frozen=True)
class _Summary:
    """What one chunk of events holds."""

    clicks: int
    showings: int
    extremes: list[Any]
    spans: pl.DataFrame  # These are each article's first and last click, if the chunk has no showings.

    @classmethod
    def of(cls, events: pl.DataFrame) -> "_Summary":
        clicks = int(events["clicked"].sum())
        showings = len(events) - clicks
        extremes = [events["time"].min(), events["time"].max()] if len(events) else []
        return cls(clicks, showings, extremes, click_spans(events.clear() if showings else events))


@dataclass(frozen=True)
class _Join:
    """A task that turns some users' events into impressions with their histories."""

    places: list[Place]  # There is one place for each file.
    rows_per_group: int
    live: LiveArticles | None  # This is set only for a log of clicks alone.

    def __call__(self, events: pl.DataFrame) -> Iterator[tuple[int, pl.DataFrame]]:
        clicks = events.filter("clicked").sort("user", "time", "row")
        if self.live:  # A second click on an article is no new target, as the history would give it away.
            clicks = clicks.unique(["user", "item"], keep="first", maintain_order=True)
            impressions = clicks.select("row", "user", "time", "item", "impression")
        else:
            clicks = clicks.unique(["user", "item", "time"], keep="first", maintain_order=True)
            impressions = self._of_shown(_with_late_clicks(_without_reloads(events, clicks), clicks))

        impressions = _with_history_range(impressions, clicks).sort("row")
        for group, rows in split(impressions, pl.col("row") // self.rows_per_group):
            if self.live:
                rows = self.live.with_negatives(rows, clicks)
            user = pl.when(pl.col("user").str.starts_with(_ANONYMOUS)).then(pl.lit("")).otherwise("user")
            rows = rows.with_columns(user=user, history=_gathered(clicks["item"], rows))
            name = pl.when(impression="").then(made_up_ids()).otherwise("impression")
            table = as_impressions(rows.with_columns(impression=name))
            yield group, table.with_columns(origin=pl.lit(DRAWN)) if self.live else table

    def _of_shown(self, events: pl.DataFrame) -> pl.DataFrame:
        """Groups events into impressions. Rows without an impression id belong together if user and time agree."""
        keys = ["user", "impression", "when"]
        events = events.with_columns(when=pl.when(pl.col("impression") == "").then("time"))
        # An article may come twice: as it is shown, and again as it is clicked.
        shown = events.group_by(*keys, "item").agg(pl.col("row", "position", "time").min(), pl.col("clicked").any())
        shown = shown.sort("row", "position", nulls_last=True)
        impressions = shown.group_by(keys).agg(pl.col("row", "time").min(), candidates="item", labels="clicked")

        largest = impressions.select("row", pl.col("candidates").list.len()).top_k(1, by="candidates")
        if len(largest) and largest["candidates"][0] > limits.CANDIDATES:
            row, count = largest.row(0)
            place = self.places[row // ROWS_PER_FILE]
            line = row % ROWS_PER_FILE + 1
            raise InputError(f"{place.file}, {place.unit} {line}: {too_many(count)}")

        is_only_history = (pl.col("impression") == "") & pl.col("labels").list.all()
        return impressions.filter(~is_only_history)


def _without_reloads(events: pl.DataFrame, clicks: pl.DataFrame) -> pl.DataFrame:
    """Drops the rows that repeat a recent click together with a list in one cell."""
    if not events["position"].count():
        return events
    reloads = clicks.filter(pl.col("time").diff().over("user", "item") <= _VISIT)
    return events.join(reloads, "row", "anti")


def _with_late_clicks(events: pl.DataFrame, clicks: pl.DataFrame) -> pl.DataFrame:
    """Credits each first click that has no list of its own to the latest list that showed the article."""
    if not (clicks["impression"] == "").any():
        return events
    showings = events.filter(~pl.col("clicked"))
    late = clicks.unique(["user", "item"], keep="first", maintain_order=True).filter(impression="")
    late = late.join(showings.filter(impression=""), ["user", "time"], "anti").select("user", "item", at="time")
    showings = showings.join(late, ["user", "item"], "semi").sort("time", "row")
    credited = late.sort("at").join_asof(
        showings, left_on="at", right_on="time", by=["user", "item"], tolerance=_VISIT, check_sortedness=False
    )
    return pl.concat([events, credited.drop_nulls("row").with_columns(clicked=True).select(events.columns)])


def _with_history_range(impressions: pl.DataFrame, clicks: pl.DataFrame) -> pl.DataFrame:
    """Adds `start` and `end`, the range of `clicks` that the user made strictly before the impression."""
    numbered = clicks.select("user", "time", end=pl.int_range(1, pl.len() + 1))
    ends = numbered.with_columns(start=pl.col("end").min().over("user") - 1).sort("time", "end")
    joined = impressions.sort("time").join_asof(
        ends, on="time", by="user", allow_exact_matches=False, check_sortedness=False
    )
    return joined.with_columns(
        pl.max_horizontal("start", pl.col("end") - MAX_HISTORY).fill_null(0), pl.col("end").fill_null(0)
    )


def _gathered(items: pl.Series, ranges: pl.DataFrame) -> pl.Series:
    """Returns the list of `items` from `start` to `end`, for each row of `ranges`."""
    places = ranges.select(pl.int_ranges("start", "end")).to_series().rechunk().to_arrow()
    values = items.gather(places.flatten().to_numpy()).rechunk().to_arrow()
    return pl.Series(pa.LargeListArray.from_arrays(places.offsets, values))
