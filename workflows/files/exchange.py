"""Regroups rows through storage: each task writes one file of pieces, and each later task reads a piece of each."""

import hashlib
import io
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import polars as pl

from workflows.files.chunks import Dataset
from workflows.files.streams import staged
from workflows.files.validation import RowValidator
from workflows.storage import Location


@dataclass(frozen=True)
class ParquetSlice:
    """A range of a file's bytes that is a whole Parquet table by itself."""

    file: Location
    start: int
    end: int
    rows: int


def scatter(folder: Location, groups: Iterable[tuple[int, pl.DataFrame]]) -> dict[int, ParquetSlice]:
    """Writes the groups into one file, one after another, and returns each key's slice.

    The file is named after its content, so that no command ever changes a file that another is reading.
    """
    buffer = io.BytesIO()
    extents = {}
    for key, rows in groups:
        start = buffer.tell()
        rows.write_parquet(piece := io.BytesIO(), statistics=False)
        extents[key] = (start, start + buffer.write(piece.getvalue()), len(rows))
    content = buffer.getvalue()
    file = staged(folder, hashlib.sha256(content).hexdigest(), [content])
    return {key: ParquetSlice(file, *extent) for key, extent in extents.items()}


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
    tables = (pl.read_parquet(part.file.read(part.start, part.end)) for part in slices)
    return pl.concat(tables).sort("row", maintain_order=True)


def snapshot(label: str, tables: Iterable[pl.DataFrame], folder: Location) -> Dataset:
    """Stores tables that no file holds, numbers their rows, and returns them as a data set with a chunk for each."""
    digest = hashlib.sha256()
    slices = []
    rows = 0
    for table in tables:
        buffer = io.BytesIO()
        table.with_columns(row=pl.int_range(rows, rows + len(table))).write_parquet(buffer)
        content = buffer.getvalue()
        name = hashlib.sha256(content).hexdigest()
        slices.append((ParquetSlice(staged(folder, name, [content]), start=0, end=len(content), rows=len(table)),))
        digest.update(name.encode())
        rows += len(table)
    return Dataset.of_parts(label, digest.hexdigest(), rows, slices, parse_slices)


def parse_slices(_: RowValidator, *slices: ParquetSlice) -> pl.DataFrame:
    """Reads a chunk that is made of slices. Its rows were checked before they were stored."""
    return gather(slices)
