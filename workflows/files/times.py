"""Parses times, however they are written, into UTC. Each text is split into a date, a time of day and a zone."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date

import polars as pl

from workflows.errors import InputError
from workflows.files.options import DateOrder, ReadOptions
from workflows.files.validation import Place, RowValidator

_MIND = "%m/%d/%Y %I:%M:%S %p"
_ISO = ("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S")
_DATES = ("%Y-%m-%d", "%Y-%b-%d", "%d-%b-%Y", "%b-%d-%Y", "%d-%b-%y", "%b-%d-%y")
_DATES_BY_ORDER: dict[DateOrder, tuple[str, ...]] = {
    "day-first": ("%d-%m-%Y", "%d-%m-%y"),
    "month-first": ("%m-%d-%Y", "%m-%d-%y"),
    "year-first": ("%y-%m-%d",),
}
_CLOCKS = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f%p", "%I:%M%p", "%H:%M:%S%.f%p", "%H:%M%p")
# These are hours east of UTC. A name that several zones share, such as CST, IST or BST, is left to --timezone.
_ZONES = {
    **dict.fromkeys(("z", "ut", "utc", "gmt", "wet"), 0),
    **{"est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7, "west": 1, "cet": 1, "cest": 2},
    **{"eet": 2, "eest": 3, "msk": 3, "hkt": 8, "sgt": 8, "jst": 9, "kst": 9, "aest": 10, "aedt": 11},
}
_RESPELLINGS = {
    r"\s+": " ",
    r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? |(?:星期|周)[一二三四五六日天]| ?[(\[].*[)\]]$": "",
    r"(\d)(?:st|nd|rd|th)\b|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*": "$1$2",
    r" ?[年月] ?": "-",
    r" ?[日号] ?| at ": " ",
    r"[时点分：](\d)": ":$1",
    r"[时点]$": ":00",
    r"[分秒 ]+$": "",
    r"(?:上午|凌晨) ?([\d:]+)": "${1}am",
    r"(?:下午|晚上) ?([\d:]+)": "${1}pm",
    r"(\d) ?([ap])\.?m\.?": "$1${2}m",
    r"^([a-z]{3} \d+) (\d+:.*) (\d{4})$": "$1 $3 $2",
    r"^((?:19|20)\d\d)(\d\d)(\d\d)(?:[t ]?(\d\d)(\d\d)?(\d\d)?(z|[+-][\d:]+)?)?$": "$1-$2-$3 $4:$5:$6$7",
    r" ::$|:$": "",
    r":$": ":00",
}
_PARTS = (
    r"^(?<date>\w+[-/. ]+\w+[-/., ]+\d+)"
    r"(?:[t,: ]+(?<clock>\d\d?[:.]\d\d?(?:[:.]\d\d?(?:[.,]\d+)?)?(?:[ap]m)?) ?(?<zone>[a-z]{1,4})? ?"
    r"(?:(?<sign>[+-])(?<hours>\d\d?):?(?<minutes>\d\d)?)?)?$"
)
_EPOCH = r"^(?:\d{9,10}|\d{12,13}|\d{16}|\d{19})(?:\.\d+)?$"
_COULD_BE_COMPACT = r"^(?:20\d{8}|(?:19|20)\d{10})$"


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
        orders: list[DateOrder] = []
        zoned = None
        doubtful = pl.DataFrame()
        for texts in (each for each in chunks if each.dtype == pl.String):
            if mind and not options.date_order and texts.str.to_datetime(_MIND, strict=False).count() >= len(texts) / 2:
                return cls("month-first", options.timezone, zoned=False)
            parts = _parts(texts.unique(maintain_order=True)).filter(pl.col("epoch") | pl.col("date").is_not_null())
            if zoned is None and len(parts):
                zoned = parts["zoned"][0]
            doubtful = pl.concat([doubtful, parts.filter("is_open")]).unique("date", maintain_order=True)
            orders = _possible_orders(doubtful)
            if zoned is not None and (options.date_order or len(orders) < 2):
                break

        readings = {tuple(_dates(doubtful["date"], _DATES_BY_ORDER[order])) for order in orders}
        if len(readings) > 1 and not options.date_order:
            first = " or the ".join(order.removesuffix("-first") for order in orders)
            flags = " or ".join(f"--date-order {order}" for order in orders)
            example = min(doubtful["text"][:9], key=lambda text: text[:2] == text[3:5])
            raise InputError(f"{name}: dates such as {example!r} could have the {first} first. Give {flags}.")
        return cls(options.date_order or next(iter(orders), None), options.timezone, bool(zoned))

    def parse(
        self, rows: pl.DataFrame, column: str, validator: RowValidator, place: Place, optional: bool = False
    ) -> pl.DataFrame:
        """Replaces the values of `column` with times, and rejects the rows where that fails."""
        if rows[column].dtype != pl.String:
            rows = rows.with_columns(self._in_utc(rows[column]))
            return validator.reject(
                rows, place, pl.col(column).is_null() & (not optional), "the time is empty. Add it."
            )

        texts = rows[column].fill_null("")
        if (times := self._all_of_one_format(texts)) is not None:
            return rows.with_columns(times)
        distinct = self._parsed(_parts(texts.unique()))
        rows = rows.with_columns(text=texts).join(distinct, "text", "left", maintain_order="left")
        parsed = pl.col("parsed")
        is_missing = pl.col("text").is_in(["", "null", "NULL", "NaT", "nan", "\\N"]) & optional
        rows = validator.reject(rows, place, parsed.is_null() & ~is_missing, self._unreadable)
        if not self.timezone:
            cause = "some times have a zone and some have none. Give --timezone for those without."
            rows = validator.reject(rows, place, parsed.is_not_null() & (pl.col("zoned") != self.zoned), cause)
        return rows.with_columns(parsed.alias(column)).drop(distinct.columns)

    def _all_of_one_format(self, texts: pl.Series) -> pl.Series | None:
        """Tries the commonest formats on the whole texts, which is far quicker where it is enough."""
        if self.zoned:
            is_epoch = texts.str.contains(_EPOCH).all() and not texts.str.contains(_COULD_BE_COMPACT).any()
            candidates = [_from_epoch(texts)] if is_epoch else []
        else:
            formats = (_MIND,) if self.order == "month-first" else _ISO
            candidates = [self._in_utc(texts.str.to_datetime(each, strict=False)) for each in formats]
        return next((times for times in candidates if (times.dt.year() >= 1900).sum() == len(texts)), None)

    def _parsed(self, parts: pl.DataFrame) -> pl.DataFrame:
        days = _dates(parts["date"], _DATES + (_DATES_BY_ORDER[self.order] if self.order else ()))
        clock = pl.col("clock").fill_null("0:00").str.replace(r"^(\d+)\.", "$1:")
        clock = clock.str.replace(r"^(\d+:\d+)\.", "$1:").str.replace(",", ".")
        clocks = pl.coalesce(clock.str.to_time(each, strict=False) for each in _CLOCKS)
        local = parts.select(pl.lit(days).dt.combine(clocks)).to_series()

        minutes = pl.col("hours").cast(pl.Int64) * 60 + pl.col("minutes").cast(pl.Int64).fill_null(0)
        named = pl.col("zone").replace_strict(_ZONES, default=None) * 60
        offset = pl.coalesce(pl.when(sign="-").then(-minutes).otherwise(minutes), named)
        written = (
            pl.when(offset.is_not_null())
            .then(local - pl.duration(minutes=offset))
            .when(pl.col("zone").is_null() | bool(self.timezone))
            .then(self._in_utc(local))
        )
        parsed = pl.when("epoch").then(_from_epoch(parts["text"])).otherwise(written)
        return parts.select("text", "zoned", "is_open", "zone", parsed=parsed)

    def _in_utc(self, times: pl.Series) -> pl.Series:
        if not getattr(times.dtype, "time_zone", None):
            times = times.cast(pl.Datetime("us"))
            times = times.dt.replace_time_zone(self.timezone or "UTC", ambiguous="earliest", non_existent="null")
        return times.dt.convert_time_zone("UTC").dt.replace_time_zone(None).dt.cast_time_unit("us")

    def _unreadable(self, row: dict) -> str:
        text = row["text"][:40]
        if row["zone"] and row["zone"] not in _ZONES and not self.timezone:
            return f"the time {text!r} has the zone {row['zone'].upper()}, which is not clear. Give --timezone."
        if row["is_open"]:
            taken = f"read {self.order} like the others, is no date" if self.order else "could be read two ways"
            return f"the time {text!r}, {taken}. Fix it, or give --date-order."
        return f"the time is {text!r}. Write it like 2025-03-04 14:30:00, or as epoch seconds."


def _parts(texts: pl.Series) -> pl.DataFrame:
    """Splits each time into the groups of `_PARTS`. `is_open` marks a date whose numbers could be in any order."""
    spelt = pl.col("text").str.to_lowercase()
    for pattern, replacement in _RESPELLINGS.items():
        spelt = spelt.str.replace_all(pattern, replacement)
    parts = texts.alias("text").to_frame().with_columns(parts=spelt.str.extract_groups(_PARTS)).unnest("parts")
    parts = parts.with_columns(pl.col("date").str.replace_all("[-/., ]+", "-"))
    epoch = pl.col("text").str.contains(_EPOCH) & _dates(parts["date"], _DATES[:1]).is_null()
    return parts.with_columns(
        epoch=epoch,
        zoned=epoch | pl.col("zone").is_not_null() | pl.col("sign").is_not_null(),
        is_open=pl.col("date").str.contains(r"^\d\d?-\d\d?-\d+$").fill_null(False),
    )


def _dates(texts: pl.Series, formats: Sequence[str]) -> pl.Series:
    attempts = (pl.lit(texts.str.to_date(each, strict=False)) for each in formats)
    return pl.select(pl.coalesce(pl.when(each.dt.year() >= 1900).then(each) for each in attempts)).to_series()


def _possible_orders(doubtful: pl.DataFrame) -> list[DateOrder]:
    """Lists the orders that make the most of some dates valid. With dots, the day is first unless that fails.

    Two-digit years are seldom first. That is considered only if it puts the dates closer together or, failing that,
    closer to today.
    """
    if doubtful.is_empty():
        return []
    dates = {order: _dates(doubtful["date"], formats) for order, formats in _DATES_BY_ORDER.items()}
    year_first = dates.pop("year-first")
    most = max(each.count() for each in dates.values())
    orders = [order for order, each in dates.items() if each.count() == most]
    if doubtful["text"].str.contains(r"^\d+\.").all():
        orders = orders[:1]
    if year_first.count() and _unlikeliness(year_first) < min(_unlikeliness(dates[order]) for order in orders):
        orders.append("year-first")
    return orders


def _unlikeliness(dates: pl.Series) -> tuple[float, ...]:
    days = (dates.drop_nulls() - date.today()).dt.total_days().to_list() or [0]
    return dates.null_count(), max(days) > 1, max(days) - min(days), -max(days)


def _from_epoch(texts: pl.Series) -> pl.Series:
    """Parses epoch seconds, milliseconds, microseconds or nanoseconds, told apart by their number of digits."""
    text = pl.lit(texts)
    digits = pl.when(text.str.contains(r"^(?:\d{9}|\d{12})(?:\.|$)")).then("0" + text).otherwise(text)
    microseconds = (digits.str.replace(".", "", literal=True) + "000000").str.head(16).cast(pl.Int64, strict=False)
    # Only times before the year 2100 are accepted.
    times = pl.when(microseconds < 4102444800 * 10**6).then(microseconds).cast(pl.Datetime("us"))
    return pl.select(times).to_series().alias(texts.name)
