"""Parses times, however they are written, into UTC."""

from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from workflows.errors import InputError
from workflows.files.options import DateOrder, ReadOptions
from workflows.files.validation import Place, RowValidator

_MIND = "%m/%d/%Y %I:%M:%S %p"
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_RESPELLINGS = {
    r"\s+": " ",
    r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? |(?:星期|周)[一二三四五六日天]": "",
    r" ?[年月] ?": "-",
    r" ?[日号] ?| at ": " ",
    r"[时点分：](\d)": ":$1",
    r"[时点]$": ":00",
    r"[分秒 ]+$": "",
    r"^(\d{4})(\d\d)(\d\d)(?:[t ]?(\d\d)(\d\d)(\d\d)(z|[+-][\d:]+)?)?$": "$1-$2-$3 $4:$5:$6$7",
    r" ::$": "",
}
_WRITTEN = (
    r"^(?<a>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?<mark>[-/. ]) ?(?<b>\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]+"
    r"(?<c>\d{1,4})(?:[t, ]+(?<before>上午|下午|晚上|凌晨)? ?(?<hour>\d{1,2})[:.](?<minute>\d\d?)"
    r"(?:[:.](?<second>\d\d?)(?:[.,](?<fraction>\d+))?)? ?(?:(?<after>[ap])\.?m\.?)? ?"
    r"(?<utc>z|utc|gmt)? ?(?:(?<sign>[+-])(?<zone_hours>\d\d?):?(?<zone_minutes>\d\d)?)?)?$"
)
_EPOCH = r"^(?:\d{9,10}|\d{12,13}|\d{16}|\d{19})(?:\.\d+)?$"


@dataclass(frozen=True)
class TimeParser:
    """A parser for one column of times, with the date order and the time zone settled for the whole column."""

    order: DateOrder | None
    timezone: str | None
    zoned: bool  # This tells whether the column's first time has a zone.

    @classmethod
    def for_column(
        cls, chunks: Iterable[pl.Series], name: str, options: ReadOptions, mind: bool = False
    ) -> "TimeParser":
        """Makes a parser for a column, which it reads only as long as the order of day and month is in doubt.

        With `mind`, times that are written as in the MIND data set are taken to have the month first.
        """
        order = options.date_order
        zoned = None
        doubtful = None
        for texts in chunks:
            if mind and not order and texts.str.to_datetime(_MIND, strict=False).null_count() <= len(texts) / 2:
                return cls("month-first", options.timezone, zoned=False)
            parts = _parts(texts.unique(maintain_order=True)).filter(pl.col("epoch") | pl.col("a").is_not_null())
            if zoned is None and len(parts):
                zoned = parts["zoned"][0]
            open_parts = parts.filter("is_open")
            day_first = (open_parts["a"].cast(pl.Int32) > 12).sum()
            month_first = (open_parts["b"].cast(pl.Int32) > 12).sum()
            if not order and (day_first or month_first):
                order = "day-first" if day_first > month_first else "month-first"
            if not doubtful and len(open_parts):
                doubtful = open_parts["text"][0]
            if zoned is not None and (order or not doubtful):
                break
        if doubtful and not order:
            raise InputError(
                f"{name}: dates such as {doubtful!r} could have the day or the month first. "
                "Give --date-order day-first or --date-order month-first."
            )
        return cls(order, options.timezone, bool(zoned))

    def parse(
        self, rows: pl.DataFrame, column: str, validator: RowValidator, place: Place, optional: bool = False
    ) -> pl.DataFrame:
        """Replaces the text of `column` with times, and rejects the rows where that fails."""
        texts = rows[column].fill_null("")
        if self.order == "month-first" and not self.zoned and not self.timezone:
            # Trying MIND's own format first is far quicker, where it is enough.
            times = texts.str.to_datetime(_MIND, strict=False, time_unit="us")
            if (times.dt.year() >= 1900).sum() == len(times):
                return rows.with_columns(times)
        distinct = _parts(texts.unique()).select("text", "zoned", "is_open", parsed=self._time())
        rows = rows.with_columns(text=texts).join(distinct, "text", "left", maintain_order="left")
        text = pl.col("text")
        parsed = pl.col("parsed")
        rows = validator.reject(rows, place, parsed.is_null() & ((text != "") | (not optional)), self._unreadable)
        if not self.timezone:
            cause = "some times have a zone and some have none. Give --timezone for those without."
            rows = validator.reject(rows, place, parsed.is_not_null() & (pl.col("zoned") != self.zoned), cause)
        return rows.with_columns(parsed.alias(column)).drop("text", "zoned", "is_open", "parsed")

    def _unreadable(self, row: dict) -> str:
        if row["is_open"]:
            taken = f"read {self.order} like the others, is no date" if self.order else "could be read two ways"
            return f"the time {row['text'][:40]!r}, {taken}. Fix it, or give --date-order."
        return f"the time is {row['text'][:40]!r}. Write it like 2025-03-04 14:30:00, or as epoch seconds."

    def _time(self) -> pl.Expr:
        """Returns the expression that builds a UTC time from the columns of `_parts`."""

        def number(name: str) -> pl.Expr:
            return pl.col(name).cast(pl.Int64, strict=False)

        def month(name: str) -> pl.Expr:
            names = {each: at for at, each in enumerate(_MONTHS, 1)}
            return pl.coalesce(number(name), pl.col(name).str.head(3).replace_strict(names, default=None))

        year_first = pl.col("a").str.contains(r"^\d{4}$")
        is_open = pl.col("is_open")
        month_first = number("a").is_null() | (is_open & (self.order == "month-first"))
        year = pl.when(year_first).then(number("a")).otherwise(number("c"))
        day = pl.when(year_first).then(number("c")).when(month_first).then(number("b")).otherwise(number("a"))
        half = pl.coalesce("after", "before")
        afternoon = half.is_in(["p", "下午", "晚上"]).cast(pl.Int64) * 12
        hour = pl.when(half.is_not_null() & (number("hour") <= 12)).then(number("hour") % 12 + afternoon)
        fields = [
            pl.when(year < 100).then(year + 2000).when(year >= 1900).then(year),
            pl.when(month_first).then(month("a")).otherwise(month("b")),
            pl.when(~is_open | (self.order is not None)).then(day),
            hour.otherwise(number("hour")).fill_null(0),
            number("minute").fill_null(0),
            number("second").fill_null(0),
        ]
        local = pl.concat_str(fields, separator=" ").str.to_datetime("%Y %m %d %H %M %S", strict=False, time_unit="us")
        local += pl.duration(microseconds=(pl.col("fraction").fill_null("") + "000000").str.head(6).cast(pl.Int64))
        minutes = number("zone_hours").fill_null(0) * 60 + number("zone_minutes").fill_null(0)
        offset = pl.duration(minutes=pl.when(pl.col("sign") == "-").then(-minutes).otherwise(minutes))
        placed = local.dt.replace_time_zone(self.timezone or "UTC", ambiguous="earliest", non_existent="null")
        written = (
            pl.when("zoned")
            .then(local - offset)
            .otherwise(placed.dt.convert_time_zone("UTC").dt.replace_time_zone(None))
        )
        return pl.when("epoch").then(_from_epoch(pl.col("text"))).otherwise(written)


def _parts(texts: pl.Series) -> pl.DataFrame:
    """Splits each written time into its parts, with one column for each.

    `is_open` marks a date whose first two numbers could be either way round. With dots, the day is first.
    """
    spelt = pl.col("text").str.to_lowercase()
    for pattern, replacement in _RESPELLINGS.items():
        spelt = spelt.str.replace_all(pattern, replacement)
    parts = texts.alias("text").to_frame().with_columns(parts=spelt.str.extract_groups(_WRITTEN)).unnest("parts")
    a = pl.col("a").cast(pl.Int32, strict=False)
    b = pl.col("b").cast(pl.Int32, strict=False)
    epoch = pl.col("text").str.contains(_EPOCH).fill_null(False)
    return parts.with_columns(
        epoch=epoch,
        zoned=epoch | pl.col("utc").is_not_null() | pl.col("sign").is_not_null(),
        is_open=((a < 100) & (a != b) & (pl.col("mark") != ".")).fill_null(False),
    )


def _from_epoch(text: pl.Expr) -> pl.Expr:
    """Parses epoch seconds, milliseconds, microseconds or nanoseconds, told apart by their number of digits."""
    whole = text.str.extract(r"^(\d+)")
    digits = pl.when(whole.str.len_bytes().is_in([9, 12])).then("0" + text).otherwise(text)
    microseconds = (digits.str.replace(".", "", literal=True) + "000000").str.head(16).cast(pl.Int64, strict=False)
    # Only times before the year 2100 are accepted.
    return pl.when(microseconds < 4102444800 * 10**6).then(microseconds).cast(pl.Datetime("us"))
