"""A publisher's own log: one row for each click, or for each article that was shown."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl
import pyarrow as pa

from workflows.errors import InputError
from workflows.files import limits
from workflows.files.chunks import ROWS_PER_FILE, Dataset, digest_of
from workflows.files.columns import Role
from workflows.files.context import ReadContext, Table
from workflows.files.exchange import split
from workflows.files.streams import Stream
from workflows.files.times import TimeParser
from workflows.files.validation import Place, RowValidator
from workflows.files.values import check_ids, parse_flags
from workflows.news.readers.articles import Articles, read_articles
from workflows.news.readers.by_user import ByUser
from workflows.news.readers.impressions import MAX_HISTORY, as_impressions, too_many
from workflows.news.readers.negatives import DRAWN, LiveArticles, click_spans

NAME = "a publisher's own log"
CLICKS_ONLY = f"{NAME} of clicks"
ROLES = (
    Role("user", "userid uid reader readerid visitor visitorid customerid 用户 用户id", required=True),
    Role("item", "itemid article articleid newsid contentid storyid postid nid 文章id 新闻id", required=True),
    Role("time", "timestamp ts datetime date eventtime clicktime clickedat createdat 时间 点击时间", required=True),
    Role("clicked", "click isclick isclicked label event eventtype action 点击 是否点击"),
    Role("impression", "impressionid requestid 曝光id"),
)

_EVENTS_PER_IMPRESSION = 20  # roughly, which is enough to size chunks by


def open_log(
    label: str, tables: Sequence[Table], article_files: Sequence[Stream], context: ReadContext
) -> tuple[str, Dataset, Articles]:
    lines = context.chunk_lines
    cut = [table.cut(context.assign(table, ROLES), 5 * lines) for table in tables]
    parse = partial(_events, context.time_parser(cut, "time"))
    events = context.dataset(label, NAME, [table.dataset(parse) for table in cut])
    with ByUser.for_rows(context, events.lines) as by_user:
        summaries = by_user.add(events, _summarise)
        shows_negatives = any(unclicked for unclicked, _ in summaries)
        articles, live = read_articles(article_files, context, with_times=not shows_negatives), None
        if summaries and not shows_negatives:
            live = LiveArticles.of(articles.table, pl.concat(spans for _, spans in summaries))
            context.say(
                f"{label} has clicks only, so each is set against up to {DRAWN} articles that were live at the time. "
                "Scores are not comparable with those on shown articles."
            )
        join = _Join([table.place for table in tables], lines * (1 if live else _EVENTS_PER_IMPRESSION), live)
        digest = digest_of(events.digest, articles.digest, lines)
        return CLICKS_ONLY if live else NAME, by_user.impressions(label, digest, join), articles


def _events(time_parser: TimeParser, validator: RowValidator, part: Any) -> pl.DataFrame:
    rows, place = part.read(validator), part.place
    rows = check_ids(check_ids(rows, "user", validator, place), "item", validator, place)
    rows = parse_flags(rows, "clicked", validator, place) if "clicked" in rows else rows.with_columns(clicked=True)
    rows = check_ids(
        rows if "impression" in rows else rows.with_columns(impression=pl.lit("")),
        "impression",
        validator,
        place,
        optional=True,
    )
    rows = time_parser.parse(rows, "time", validator, place)
    return rows.select("row", "user", "item", "time", "clicked", pl.col("impression").fill_null(""))


def _summarise(events: pl.DataFrame) -> tuple[int, pl.DataFrame]:
    unclicked = len(events) - int(events["clicked"].sum())
    return unclicked, click_spans(events.clear() if unclicked else events)


@dataclass(frozen=True)
class _Join:
    places: list[Place]  # of each file
    rows_per_group: int
    live: LiveArticles | None  # for a log of clicks alone

    def __call__(self, events: pl.DataFrame) -> Iterator[tuple[int, pl.DataFrame]]:
        clicks = events.filter("clicked").unique(["user", "item", "time"], keep="first").sort("user", "time", "row")
        impressions = _with_history_range(self._of_clicks(clicks) if self.live else self._of_shown(events), clicks)
        for group, rows in split(impressions, pl.col("row") // self.rows_per_group):
            rows = self.live.with_negatives(rows, clicks) if self.live else rows
            yield group, as_impressions(rows.with_columns(history=_gathered(clicks["item"], rows)))

    def _of_clicks(self, clicks: pl.DataFrame) -> pl.DataFrame:
        return clicks.select("row", "user", "time", "item", impression=_named())

    def _of_shown(self, events: pl.DataFrame) -> pl.DataFrame:
        """Rows without an impression's id belong together if they have one user and one time."""
        keys = ["user", "impression", "when"]
        events = events.with_columns(when=pl.when(pl.col("impression") == "").then("time"))
        # An article may come twice: as it is shown, and again as it is clicked.
        shown = events.group_by(*keys, "item").agg(pl.col("row", "time").min(), pl.col("clicked").any()).sort("row")
        impressions = shown.group_by(keys).agg(pl.col("row", "time").min(), candidates="item", labels="clicked")
        for row, count in impressions.select("row", pl.col("candidates").list.len()).top_k(1, by="candidates").rows():
            if count > limits.CANDIDATES:
                place, line = self.places[row // ROWS_PER_FILE], row % ROWS_PER_FILE + 1
                raise InputError(f"{place.file}, {place.unit} {line}: {too_many(count)}")
        is_only_history = (pl.col("impression") == "") & pl.col("labels").list.all()
        return impressions.filter(~is_only_history).with_columns(impression=_named())


def _named() -> pl.Expr:
    made_up = pl.col("user") + "@" + pl.col("time").dt.strftime("%Y-%m-%dT%H:%M:%S%.f")
    return pl.when(pl.col("impression") == "").then(made_up).otherwise("impression")


def _with_history_range(impressions: pl.DataFrame, clicks: pl.DataFrame) -> pl.DataFrame:
    """Adds `start` and `end`: where among `clicks` the user's clicks strictly before the impression lie."""
    numbered = clicks.select("user", "time", end=pl.int_range(1, pl.len() + 1))
    ends = numbered.with_columns(start=pl.col("end").min().over("user") - 1).sort("time", "end")
    joined = impressions.sort("time").join_asof(
        ends, on="time", by="user", allow_exact_matches=False, check_sortedness=False
    )
    return joined.with_columns(
        pl.max_horizontal("start", pl.col("end") - MAX_HISTORY).fill_null(0), pl.col("end").fill_null(0)
    )


def _gathered(items: pl.Series, ranges: pl.DataFrame) -> pl.Series:
    places = ranges.select(pl.int_ranges("start", "end")).to_series().rechunk().to_arrow()
    values = items.gather(places.flatten().to_numpy()).rechunk().to_arrow()
    return pl.Series(pa.LargeListArray.from_arrays(places.offsets, values))
