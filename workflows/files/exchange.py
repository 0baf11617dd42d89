"""Regroups rows through storage: each task writes one file of pieces, and each later task reads a piece of each."""

import io
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import polars as pl

from workflows.storage import Location


@dataclass(frozen=True)
class ParquetSlice:
    """A range of a file's bytes that is a whole Parquet table by itself."""

    file: Location
    start: int
    end: int
    rows: int


def scatter(file: Location, groups: Iterable[tuple[int, pl.DataFrame]]) -> dict[int, ParquetSlice]:
    """Writes the groups into one file, one after another, and returns each key's slice."""
    slices = {}
    start = 0
    with file.create() as sink:
        for key, rows in groups:
            buffer = io.BytesIO()
            rows.write_parquet(buffer, statistics=False)
            end = start + sink.write(buffer.getvalue())
            slices[key] = ParquetSlice(file, start, end, len(rows))
            start = end
    return slices


def split(rows: pl.DataFrame, key: pl.Expr) -> Iterable[tuple[int, pl.DataFrame]]:
    """Groups rows by a key, and returns each key with its rows, in order of key."""
    groups = rows.with_columns(_key=key).partition_by("_key", as_dict=True, include_key=False)
    return ((key, group) for (key,), group in sorted(groups.items(), key=lambda item: item[0]))


def regroup(written: Iterable[Mapping[int, ParquetSlice]]) -> dict[int, list[ParquetSlice]]:
    """Collects the slices that all tasks wrote for each key, in order of key."""
    groups: dict[int, list[ParquetSlice]] = {}
    for slices in written:
        for key, part in slices.items():
            groups.setdefault(key, []).append(part)
    return dict(sorted(groups.items()))


def gather(slices: Iterable[ParquetSlice]) -> pl.DataFrame:
    """Reads slices into one table, in the rows' original order."""
    return pl.concat(pl.read_parquet(part.file.read(part.start, part.end)) for part in slices).sort("row")
