"""Reads a publisher's own log, which has one row for each click, or for each article that was shown."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl
import pyarrow as pa

from workflows.errors import InputError
from workflows.files import limits
from workflows.files.chunks import ROWS_PER_FILE, ChunkedFile, Dataset, digest_of
from workflows.files.columns import Role
from workflows.files.context import ReadContext, Table
from workflows.files.exchange import split
from workflows.files.times import TimeParser
from workflows.files.validation import Place, RowValidator
from workflows.files.values import check_ids, parse_flags
from workflows.news.readers.articles import Articles
from workflows.news.readers.by_user import ByUser
from workflows.news.readers.impressions import DRAWN, MAX_HISTORY, as_impressions, too_many
from workflows.news.readers.negatives import NEGATIVES, LiveArticles, click_spans

NAME = "a publisher's own log"
CLICKS_ONLY = f"{NAME} of clicks"
ROLES = (
    Role("user", "userid uid reader readerid visitor visitorid customerid 用户 用户id", required=True),
    Role("item", "itemid article articleid newsid contentid storyid postid nid 文章id 新闻id", required=True),
    Role("time", "timestamp ts datetime date eventtime clicktime clickedat createdat 时间 点击时间", required=True),
    Role("clicked", "click isclick isclicked label event eventtype action 点击 是否点击"),
    Role("impression", "impressionid requestid 曝光id"),
)
TYPES = ("click", "view", "read", "cart", "purchase")

_EVENTS_PER_IMPRESSION = 20  # This is a rough figure, which is enough to size chunks by.


def open_log(
    label: str, tables: Sequence[Table], read_articles: Callable[[bool], Articles], context: ReadContext
) -> tuple[str, Dataset, Articles]:
    """Groups the events into impressions, and returns the format's name, the impressions and the articles.

    `read_articles` is told whether their times of publication are needed.
    """
    lines = context.chunk_lines
    events = open_events(label, tables, ROLES, context)

    with ByUser.for_rows(context, events.lines) as by_user:
        summaries = by_user.add(events, _summarise)
        shows_negatives = any(unclicked for unclicked, _ in summaries)
        articles = read_articles(not shows_negatives)

        live = None
        if summaries and not shows_negatives:
            live = LiveArticles.of(articles.table, pl.concat(spans for _, spans in summaries))
            context.say(
                f"{label} has clicks only, so each is set against up to {NEGATIVES} articles that were live at the "
                "time. Scores are not comparable with those on shown articles."
            )

        rows_per_group = lines if live else lines * _EVENTS_PER_IMPRESSION
        join = _Join([table.place for table in tables], rows_per_group, live)
        digest = digest_of(events.digest, articles.digest, lines)
        format_name = CLICKS_ONLY if live else NAME
        return format_name, by_user.impressions(label, digest, join), articles


def open_events(label: str, tables: Sequence[Table], roles: Sequence[Role], context: ReadContext) -> Dataset:
    """Opens the rows as they are: `user`, `item`, `time`, `clicked`, `impression`, and any `type` and `value`."""
    chunked = [table.cut(context.assign(table, roles), 5 * context.chunk_lines) for table in tables]
    parse = partial(_events, context.time_parser(chunked, "time"), _has_typed_events(chunked))
    return context.dataset(label, NAME, [table.dataset(parse) for table in chunked])


def _has_typed_events(files: Sequence[ChunkedFile]) -> bool:
    """Tells whether each row is a kind of click, as in a shop's views, carts and purchases.

    Beside `click`, or alone, `view` could as well mean that an item was only shown.
    """
    words: set[str] = set()
    for column in (column for file in files for column in file.column("clicked")):
        words.update(column.str.to_lowercase().unique().to_list())
        if not words <= set(TYPES):
            return False
    return bool(words - {"click", "view"}) and not {"click", "view"} <= words


def impressions_of_clicks(clicks: pl.DataFrame, articles: pl.DataFrame, wanted: pl.Expr) -> pl.DataFrame:
    """Makes an impression of each wanted click, with drawn negatives and a history of its user's earlier clicks."""
    clicks = clicks.sort("user", "time", "row")
    rows = _with_history_range(clicks.filter(wanted).select("row", "user", "time", "item", "impression"), clicks)
    rows = LiveArticles.of(articles, click_spans(clicks)).with_negatives(rows, clicks)
    return as_impressions(rows.with_columns(history=_gathered(clicks["item"], rows))).with_columns(origin=pl.lit(DRAWN))


def _events(time_parser: TimeParser, typed: bool, validator: RowValidator, part: Any) -> pl.DataFrame:
    place = part.place
    rows = part.read(validator)
    rows = check_ids(rows, "user", validator, place)
    rows = check_ids(rows, "item", validator, place)
    if typed and "clicked" in rows:
        rows = rows.with_columns(type="clicked").drop("clicked")
    rows = parse_flags(rows, "clicked", validator, place) if "clicked" in rows else rows.with_columns(clicked=True)
    if "impression" not in rows:
        rows = rows.with_columns(impression=pl.lit(""))
    rows = check_ids(rows, "impression", validator, place, optional=True)
    rows = time_parser.parse(rows, "time", validator, place)
    extras = (pl.col(name) if name in rows else pl.lit(None, pl.String).alias(name) for name in ("type", "value"))
    return rows.select("row", "user", "item", "time", "clicked", pl.col("impression").fill_null(""), *extras)


def _summarise(events: pl.DataFrame) -> tuple[int, pl.DataFrame]:
    """Counts a chunk's unclicked rows. If there are none, it also gives each article's span of clicks."""
    unclicked = len(events) - int(events["clicked"].sum())
    return unclicked, click_spans(events.clear() if unclicked else events)


@dataclass(frozen=True)
class _Join:
    """A task that turns some users' events into impressions with their histories."""

    places: list[Place]  # There is one place for each file.
    rows_per_group: int
    live: LiveArticles | None  # This is set only for a log of clicks alone.

    def __call__(self, events: pl.DataFrame) -> Iterator[tuple[int, pl.DataFrame]]:
        clicks = events.filter("clicked").unique(["user", "item", "time"], keep="first").sort("user", "time", "row")
        impressions = self._of_clicks(clicks) if self.live else self._of_shown(events)
        impressions = _with_history_range(impressions, clicks)
        for group, rows in split(impressions, pl.col("row") // self.rows_per_group):
            if self.live:
                rows = self.live.with_negatives(rows, clicks)
            table = as_impressions(rows.with_columns(history=_gathered(clicks["item"], rows)))
            yield group, table.with_columns(origin=pl.lit(DRAWN)) if self.live else table

    def _of_clicks(self, clicks: pl.DataFrame) -> pl.DataFrame:
        return clicks.select("row", "user", "time", "item", impression=_named())

    def _of_shown(self, events: pl.DataFrame) -> pl.DataFrame:
        """Groups events into impressions. Rows without an impression id belong together if user and time agree."""
        keys = ["user", "impression", "when"]
        events = events.with_columns(when=pl.when(pl.col("impression") == "").then("time"))
        # An article may come twice: as it is shown, and again as it is clicked.
        shown = events.group_by(*keys, "item").agg(pl.col("row", "time").min(), pl.col("clicked").any()).sort("row")
        impressions = shown.group_by(keys).agg(pl.col("row", "time").min(), candidates="item", labels="clicked")

        largest = impressions.select("row", pl.col("candidates").list.len()).top_k(1, by="candidates")
        if len(largest) and largest["candidates"][0] > limits.CANDIDATES:
            row, count = largest.row(0)
            place = self.places[row // ROWS_PER_FILE]
            line = row % ROWS_PER_FILE + 1
            raise InputError(f"{place.file}, {place.unit} {line}: {too_many(count)}")

        is_only_history = (pl.col("impression") == "") & pl.col("labels").list.all()
        return impressions.filter(~is_only_history).with_columns(impression=_named())


def _named() -> pl.Expr:
    """Returns the impression's id, or one made from its user and time where it has none."""
    made_up = pl.col("user") + "@" + pl.col("time").dt.strftime("%Y-%m-%dT%H:%M:%S%.f")
    return pl.when(pl.col("impression") == "").then(made_up).otherwise("impression")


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
