"""Reads the rows of a publisher's own log as events: who clicked or was shown which item, and when."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import polars as pl

from workflows.errors import InputError
from workflows.files.chunks import ChunkedFile, Dataset
from workflows.files.columns import Columns, Role, plain
from workflows.files.context import ReadContext, Table
from workflows.files.times import TimeParser
from workflows.files.validation import Place, RowValidator
from workflows.files.values import NULLS, check_ids, id_lists, whole_numbers, without_placeholders
from workflows.news.readers import event_words
from workflows.news.readers.event_words import EventWords, named_words, words_of
from workflows.news.readers.impressions import NO_USER, check_candidates, check_times

ROLES = (
    Role(
        "user",
        "userid uid reader readerid visitor visitorid customerid 用户 用户id",
        required=True,
        rarer="personid memberid reviewerid userpseudoid distinctid anonymousid clientid deviceid cookieid sessionid",
    ),
    Role(
        "item",
        "itemid article articleid newsid contentid storyid postid nid 文章id 新闻id",
        required=True,
        rarer="productid clickarticleid clickeditem clickeditemid clickeditems clickedarticleid documentid docid "
        "movieid videoid parentasin asin sku 商品id",
    ),
    Role(
        "time",
        "timestamp ts datetime eventtime clicktime clickedat createdat 时间 点击时间",
        required=True,
        rarer="eventtimestamp clicktimestamp timestampms unixtimestamp unixtime eventts eventdatetime occurredat "
        "unixreviewtime date eventdate",
    ),
    Role("date", rarer="date eventdate day 日期"),
    Role("clicked", "click isclick isclicked label event eventtype action 点击 是否点击"),
    Role("impression", "impressionid requestid 曝光id"),
    Role("shown", rarer="shown impressions impressionlist shownitems shownlist showlist candidates slate inview"),
)

# These columns are the event column if their values vary. The vaguer ones are only if their values show it.
_EVENT_COLUMN = re.compile("eventname|(feedback|action|interaction|behaviou?r|activity)(type|name)?|行为(类型)?|事件")
_VAGUE_EVENT_COLUMN = re.compile(
    "type|kind|target|y|response|outcome|status|state|result|evt|(num)?clicks|clickcount|"
    "(is|was|has)(read|clicked|opened)"
)
_MOST_EVENT_WORDS = 50


def open_events(
    label: str, tables: Sequence[Table], roles: Sequence[Role], context: ReadContext, allows_future: bool = False
) -> Dataset:
    """Opens the rows with `user`, `item`, `time`, `clicked`, `impression`, `position`, `type` and `value`."""
    files = [_cut(table, roles, context) for table in tables]
    words = EventWords.for_column(files, context.options)
    if words.views_are_clicks and not words.clicked and not words.shown:
        context.warn(f"A view in {label} counts as a click. If it is only a showing, give --clicked and --shown.")
    parse = _Events(context.time_parser(files, "time"), words, allows_future)
    # Beside a file of clicks, one named `impressions` needs no event column.
    datasets = [
        file.dataset(replace(parse, are_clicks=len(files) == 1 or not is_file_of_showings(file.name))) for file in files
    ]
    return context.dataset(label, "events", datasets)


def is_file_of_showings(path: str) -> bool:
    return path.lower().rpartition("/")[2].startswith("impressions")


def _cut(table: Table, roles: Sequence[Role], context: ReadContext) -> ChunkedFile:
    """Finds the columns, some of them by their values, and cuts the file."""
    lines = 5 * context.chunk_lines
    columns = context.assign(table, roles, quietly=True)
    if "clicked" not in columns.keys() | context.options.columns.keys():
        columns |= _event_column(table, columns, context)
    file = table.cut(columns, lines, typed=("time", "shown"))

    if columns.keys() & {"impression", "shown", "date"}:
        settled = _settled(columns, file.first_rows(), context)
        if settled != columns:
            columns = settled
            file = table.cut(columns, lines, typed=("time", "shown"))
    context.announce(table, columns)
    return file.adapted(_with_date) if "date" in columns else file


def _event_column(table: Table, columns: Columns, context: ReadContext) -> Columns:
    """Looks at the other columns' values before it lets every row count as a click."""
    taken = {at for role, at in columns.items() if role not in ("type", "shown")}
    others = {str(at): at for at in range(len(table.header)) if at not in taken}
    parts = table.cut(others, context.chunk_lines).parts if others else []
    samples = [parts[at].read(RowValidator()) for at in {0, len(parts) // 2, len(parts) - 1}] if parts else []
    named = named_words(context.options.clicked) | named_words(context.options.shown)

    fits = {}
    for key, at in others.items():
        values = pl.Series([value for rows in samples for value in rows[key].unique().head(1000)], dtype=pl.String)
        fits[at] = _fit(plain(table.header[at]), set(words_of(values)) - {"empty"}, named)
    found = [at for fit in ("sure", "likely") for at in fits if fits[at] == fit]
    doubtful = [table.header[at] for at in fits if fits[at] == "doubtful"]

    if found:
        return {"clicked": found[0]}
    if named:
        raise InputError(f"No column of {table.place.file} holds those events. Name it with --column clicked=NAME.")
    if doubtful:
        context.warn(
            f"Every row of {table.place.file} counts as a click. If {' or '.join(doubtful[:5])} tells clicks from "
            "showings, give --column clicked=NAME. If not, --column clicked= ends this warning."
        )
    return {}


def _fit(name: str, words: set[str], named: frozenset[str]) -> Literal["sure", "likely", "doubtful"] | None:
    """Tells how well a column with this name and these values fits the role of the event column."""
    is_event = _EVENT_COLUMN.fullmatch(name)
    is_vague = _VAGUE_EVENT_COLUMN.fullmatch(name)
    is_few = len(words) <= _MOST_EVENT_WORDS
    has_clicks = is_few and event_words.any_is_click(words)
    has_showings = is_few and event_words.any_is_showing(words)
    if ((is_event or is_vague) and (named & words or has_showings)) or (has_clicks and has_showings):
        return "sure"
    if named and named <= words:
        return "likely"
    if not is_few or len(words) < 2:
        return None

    is_flag = event_words.are_flags(words)
    if is_event or {"click", "view"} <= words or (is_vague and (is_flag or has_clicks)):
        return "likely"
    return "doubtful" if is_flag or is_vague or has_clicks or has_showings else None


def _settled(columns: Columns, rows: pl.DataFrame, context: ReadContext) -> Columns:
    """Corrects the roles that a column's name suggested, by what its first rows hold."""
    columns = dict(columns)
    given = context.options.columns
    if rows.is_empty():
        return columns
    if "date" in columns and not (rows["time"].dtype == pl.String and rows["time"].str.contains(r"^\d\d?:").any()):
        del columns["date"]
    if "shown" in columns and "shown" not in given and not _lists_the_item(rows, "shown"):
        del columns["shown"]
    if "impression" in columns and "shown" not in columns and _lists_the_item(rows, "impression"):
        columns["shown"] = columns.pop("impression")
    elif "impression" in columns and "impression" not in given and _says_only_whether(rows):
        del columns["impression"]
    return columns


def _says_only_whether(rows: pl.DataFrame) -> bool:
    """Tells whether the column `impression` holds flags, and not the ids of lists."""
    return rows["time"].n_unique() > 20 and event_words.are_flags(words_of(rows["impression"].unique()))


def _lists_the_item(rows: pl.DataFrame, column: str) -> bool:
    """Tells whether a column holds lists of items. An id that is made of the user and the item is no such list."""
    rows = rows.head(1000)
    rows = rows.with_columns(id_lists(rows["item"]), ids=id_lists(rows[column])).filter(pl.col("ids").list.len() > 1)
    ids = pl.col("ids").list
    item = whole_numbers(pl.col("item").list.first())
    has_item, has_user = rows.select(item=ids.contains(item).fill_null(False), user=ids.contains(pl.col("user")))
    return bool(has_item.sum() > rows["item"].list.len().clip(0, 1).sum() / 10 and not has_user.all())


def _with_date(rows: pl.DataFrame) -> pl.DataFrame:
    """Puts the date before each time of day. A spreadsheet gives a date with a midnight of its own."""
    day = pl.col("date").str.replace(r"[T ]00:00:00(\.0+)?$", "")
    return rows.with_columns(time=pl.concat_str(day, "time", separator=" "))


@dataclass(frozen=True)
class _Events:
    """A parser that turns one part of a log into events."""

    times: TimeParser
    words: EventWords
    allows_future: bool
    are_clicks: bool = True  # This is what the rows are if they have no event column.

    def __call__(self, validator: RowValidator, part: Any) -> pl.DataFrame:
        place = part.place
        rows = part.read(validator)
        if "clicked" in rows:
            rows = self.words.apply(rows, validator, place)
        defaults = {"clicked": self.are_clicks, "kind": "click", "impression": "", "value": None}
        rows = rows.with_columns(pl.lit(value).alias(name) for name, value in defaults.items() if name not in rows)

        rows = check_ids(rows, "user", validator, place)
        rows = without_placeholders(rows, "user", validator, place, "Such a row has no user.", NO_USER)
        rows = check_ids(rows, "item", validator, place, optional="shown" in rows)
        rows = check_ids(rows, "impression", validator, place, optional=True)
        rows = check_times(self.times.parse(rows, "time", validator, place), validator, place, self.allows_future)
        impression = pl.col("impression")
        rows = rows.with_columns(
            impression=pl.when(impression.is_in(NULLS)).then(pl.lit("")).otherwise(impression).fill_null(""),
            position=pl.lit(None, pl.Int16),
            type=event_words.types_of(rows["type"]) if "type" in rows else "kind",
            value=pl.col("value").cast(pl.String),
        )
        if "shown" in rows:
            rows = _with_showings(rows.with_columns(id_lists(rows["shown"])), validator, place)
        return rows.select("row", "user", "item", "time", "clicked", "impression", "position", "type", "value")


def _with_showings(rows: pl.DataFrame, validator: RowValidator, place: Place) -> pl.DataFrame:
    """Adds an event for each item of the lists in `shown`, with its position there. `item` may be a list too."""
    has_list = pl.col("shown").list.len() > 0
    listed = check_candidates(rows.filter(has_list), "shown", validator, place).drop("line", strict=False)
    showings = listed.with_columns(item="shown", position=pl.int_ranges(pl.col("shown").list.len(), dtype=pl.Int16))
    showings = showings.drop("shown").explode("item", "position").with_columns(clicked=False)
    own = rows.with_columns(id_lists(rows["item"])).explode("item", empty_as_null=False).select(showings.columns)
    return pl.concat([showings, own]).sort("row", maintain_order=True)
