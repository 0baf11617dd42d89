"""Reads a sheet of an xlsx workbook. Its rows are staged as Parquet, since a workbook cannot be read in parts."""

import warnings
import zipfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date, time
from itertools import islice
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from workflows.errors import InputError
from workflows.files.chunks import ChunkedFile
from workflows.files.columns import Columns
from workflows.files.header import HEADER_WITHIN, Expected, Header, fullest_row
from workflows.files.streams import Stream, staged_name
from workflows.files.validation import Place, RowValidator
from workflows.storage import Location

_SCHEMA = pa.schema({"row": pa.int64(), "cells": pa.list_(pa.string())})


@dataclass(frozen=True)
class SheetRows:
    """One part of a sheet, which a worker can read by itself."""

    place: Place
    file: Location
    index: int
    header: Header
    columns: Columns

    def read(self, validator: RowValidator) -> pl.DataFrame:
        with self.file.open() as file:
            rows = pl.DataFrame(pq.ParquetFile(file).read_row_group(self.index))
        return self.header.pick(rows, self.columns, validator, self.place)


@dataclass(frozen=True)
class SheetTable:
    """A sheet whose header is known."""

    stream: Stream
    sheet: str
    layout: Header
    staging: Location

    @classmethod
    def open(cls, stream: Stream, wanted: str | None, expected: Expected, staging: Location) -> "SheetTable":
        """Opens the sheet that the user named, the only one, or the only one with a known header."""
        with _workbook(stream) as book:
            visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            tops = {sheet.title: list(islice(_rows(sheet, stream), HEADER_WITHIN)) for sheet in visible}
        names = [wanted] if wanted and wanted in tops else list(tops)
        if len(names) > 1 and not wanted:
            names = [name for name in names if expected.best_header(tops[name])[0]]
        if len(names) != 1:
            raise InputError(f"{stream} has the sheets {', '.join(tops)}. Choose one with --sheet NAME.")
        if not (top := tops[names[0]]):
            raise InputError(f"{stream}, sheet {names[0]} is empty. Give a file that holds data.")

        score, header = expected.best_header(top)
        if score < 2:
            header = expected.without_names(top, is_csv=True) or (header if score else fullest_row(top))
        return cls(stream, names[0], replace(header, fewest=0), staging)

    @property
    def place(self) -> Place:
        return Place(f"{self.stream}, sheet {self.sheet}", "row")

    @property
    def header(self) -> Sequence[str]:
        return self.layout.names

    @property
    def has_header(self) -> bool:
        return self.layout.row is not None

    def cut(self, columns: Columns, chunk_lines: int, typed: Collection[str] = ()) -> ChunkedFile:
        digest = self.stream.digest(self.sheet, chunk_lines)
        copy = staged_name(self.staging, digest)
        if not copy.is_file():
            with copy.create() as sink, pq.ParquetWriter(sink, _SCHEMA) as writer, _workbook(self.stream) as book:
                rows = _rows(book[self.sheet], self.stream)
                while some := list(islice(rows, chunk_lines)):
                    writer.write_table(pa.table(list(zip(*some, strict=True)), schema=_SCHEMA))
        with copy.open() as file:
            stored = pq.read_metadata(file)
        parts = [SheetRows(self.place, copy, index, self.layout, columns) for index in range(stored.num_row_groups)]
        return ChunkedFile(self.place.file, digest, stored.num_rows - self.has_header, parts)


def _rows(sheet: Any, stream: Stream) -> Iterator[tuple[int, list[str]]]:
    """Yields the number and the cells of each row that is not blank, without the blank cells at its end."""
    sheet.reset_dimensions()  # Some programs state a sheet's dimensions wrongly.
    size = 0
    for number, values in enumerate(sheet.iter_rows(values_only=True)):
        cells = ["" if value is None else _cell_text(value) for value in values]
        size += len(cells) + sum(map(len, cells))
        stream.check_unpacked_size(size)  # A far cell, or a long text that many cells share, costs the file nothing.
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            yield number, cells


def _cell_text(value: object) -> str:
    """Gives a cell as text, since one column of a sheet may mix numbers, dates and texts."""
    if isinstance(value, int | float) and abs(value) >= 1e15:
        return f"{value:.14E}"  # A spreadsheet keeps only 15 digits, so this must not pass for an id.
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, date | time):
        return value.isoformat()
    return str(value).replace("_x000D_", "")


@contextmanager
def _workbook(stream: Stream) -> Iterator[Any]:
    import openpyxl  # It is slow to import.

    with stream.open() as file, warnings.catch_warnings(action="ignore"):
        stream.check_unpacked_size(sum(member.file_size for member in zipfile.ZipFile(file).infolist()))
        try:
            yield openpyxl.load_workbook(file, read_only=True, data_only=True)
        except (KeyError, ValueError, TypeError, IndexError, AttributeError, SyntaxError, OSError) as error:
            raise InputError(f"{stream} is not a whole xlsx workbook: {error}. Save it again, or as CSV.") from None
