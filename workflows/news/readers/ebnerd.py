"""Reads EB-NeRD: a split's `behaviors.parquet`, with the histories from its `history.parquet`.

The `total_*` and `next_*` columns describe the future, and are never read.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import polars as pl

from workflows.errors import InputError
from workflows.files.chunks import ChunkedFile, Dataset, digest_of
from workflows.files.columns import Role
from workflows.files.context import ReadContext, Table
from workflows.files.exchange import split
from workflows.files.streams import Stream
from workflows.files.times import TimeParser
from workflows.files.validation import RowValidator
from workflows.files.values import check_ids, id_lists
from workflows.news.readers.by_user import ByUser
from workflows.news.readers.impressions import MAX_HISTORY, NEEDS_LABELS, as_impressions, check_candidates, check_times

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


def open_log(label: str, tables: Mapping[Stream, Table], histories: Sequence[Stream], context: ReadContext) -> Dataset:
    """Opens the impressions of one or more splits, and joins onto each its user's history in the same split."""
    lines = context.chunk_lines
    typed = ("time", "candidates", "clicked", "history")
    own = {stream: _histories_of(stream, histories) for stream in tables}
    splits = list(dict.fromkeys(own.values()))

    chunked = [table.cut(context.assign(table, ROLES), _CHUNKS_AT_ONCE * lines, typed) for table in tables.values()]
    if context.needs_answers and "clicked" not in context.columns:
        raise InputError(f"{label} has no article_ids_clicked. {NEEDS_LABELS}")
    times = context.time_parser(chunked, "time")
    parsers = (partial(_behaviors, times, splits.index(each)) for each in own.values())
    behaviors = context.dataset(label, NAME, list(map(ChunkedFile.dataset, chunked, parsers)))

    files = []
    for number, streams in enumerate(splits):
        for table in (context.table(stream, _HISTORY_ROLES) for stream in streams):
            file = table.cut(context.assign(table, _HISTORY_ROLES), lines, typed)
            files.append(file.dataset(partial(_histories, number)))
    pasts = context.dataset(label, "histories", files)

    with ByUser.for_rows(context, behaviors.lines + 10 * pasts.lines) as by_user:
        by_user.add(behaviors)
        by_user.add(pasts)
        digest = digest_of(behaviors.digest, pasts.digest, lines)
        return by_user.impressions(label, digest, partial(_join, lines))


def _histories_of(behaviors: Stream, histories: Sequence[Stream]) -> tuple[Stream, ...]:
    """Picks a split's own histories. A later split's would hold the very clicks that are to be predicted."""
    folder, suffix = _split_of(behaviors)
    near = [each for each in histories if _split_of(each)[0] == folder]
    for wanted in (suffix, ""):
        if own := tuple(each for each in near if _split_of(each)[1] == wanted):
            return own
    raise InputError(
        f"There is no history{f'_{suffix}' if suffix else ''}.parquet beside {behaviors}. "
        "Give the folder of one of EB-NeRD's splits."
    )


def _split_of(stream: Stream) -> tuple[str, str]:
    """Returns the folder that a file, or its folder of parts, lies in, and the letters in the rest of its name."""
    found = re.match(r"(.*)/(?:behaviou?rs?|history)([^/.]*)", stream.path)
    folder, rest = found.groups() if found else (stream.path.rpartition("/")[0], "")
    return folder, re.sub(r"[\W\d_]|part|(?<=val)id(ation)?", "", rest)


def _behaviors(times: TimeParser, split_number: int, validator: RowValidator, part: Any) -> pl.DataFrame:
    rows = check_ids(part.read(validator), "user", validator, part.place)
    rows = check_times(times.parse(rows, "time", validator, part.place), validator, part.place)
    rows = check_candidates(rows.with_columns(id_lists(rows["candidates"])), "candidates", validator, part.place)

    labels = pl.lit(None, pl.List(pl.Int8))
    if "clicked" in rows:
        pairs = rows.select("row", "candidates", id_lists(rows["clicked"])).explode("candidates")
        is_clicked = pl.col("clicked").list.contains(pl.col("candidates")).cast(pl.Int8).alias("labels")
        labels = pl.lit(pairs.select("row", is_clicked).group_by("row", maintain_order=True).agg("labels")["labels"])
    impression = pl.col("impression").fill_null("")
    return rows.select("row", impression, "user", "time", "candidates", labels=labels, split=split_number)


def _histories(split_number: int, validator: RowValidator, part: Any) -> pl.DataFrame:
    rows = check_ids(part.read(validator), "user", validator, part.place)
    return rows.select("row", "user", id_lists(rows["history"]).list.tail(MAX_HISTORY), split=split_number)


def _join(lines: int, behaviors: pl.DataFrame, pasts: pl.DataFrame | None) -> Iterator[tuple[int, pl.DataFrame]]:
    keys = ["user", "split"]
    if pasts is None:
        pasts = behaviors.clear().select("row", *keys, history="candidates")
    pasts = pasts.drop("row").unique(keys, keep="last")
    for group, rows in split(behaviors, pl.col("row") // lines):
        rows = rows.join(pasts, keys, "left", maintain_order="left")
        yield group, as_impressions(rows.with_columns(pl.col("history").fill_null([])))
