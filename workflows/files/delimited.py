"""Reads CSV and TSV files, with a header or without."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import polars as pl
import pyarrow as pa

from workflows.files.chunks import ChunkedFile
from workflows.files.columns import Columns
from workflows.files.header import HEADER_WITHIN, Expected, Header, Rows, fullest_row, usual_width
from workflows.files.lines import LineRange, cut_lines, cut_records, readable, split_lines
from workflows.files.records import records
from workflows.files.unsupported import refuse_text
from workflows.files.validation import Place, RowValidator
from workflows.storage import Location

HEAD_BYTES = 2**18
FORMULA = r"\s*[=+\-@＝＋－＠]"  # In a CSV file, an apostrophe before this keeps a spreadsheet from running it.

_DELIMITERS = "\t,;|"


@dataclass(frozen=True)
class Layout:
    """The way a delimited file is written: its delimiter, its quoting and its header."""

    delimiter: str
    quoting: bool
    header: Header

    def pick(self, lines: pl.DataFrame, columns: Columns, validator: RowValidator, place: Place) -> pl.DataFrame:
        """Returns `row`, `line` and the text of the given columns, for each record that holds data."""
        rows = readable(_split(lines, self.delimiter, self.quoting), validator, place)
        return self.header.pick(rows, columns, validator, place)


def _split(lines: pl.DataFrame, delimiter: str, quoting: bool) -> pl.DataFrame:
    """Joins lines into records and adds their `cells`. Blank records are left out."""
    line = pl.col("line")
    if quoting and lines["line"].str.contains('"', literal=True).any():
        texts, cells = zip(*records((lines["line"] + "\n").to_list(), delimiter), strict=True)
        spans = line.str.count_matches("\n", literal=True).cast(pl.Int64)
        rows = pl.DataFrame({"line": texts, "cells": pa.array(cells, pa.large_list(pa.large_string()))})
        rows = rows.with_columns(line.str.head(-1), row=spans.cum_sum() - spans + lines["row"][0])
    else:
        rows = lines.with_columns(cells=line.str.split(delimiter))
    if quoting and rows["line"].str.contains(f"'{FORMULA}").any():
        rows = rows.with_columns(pl.col("cells").list.eval(pl.element().str.replace(f"^'({FORMULA})", "$1")))
    return rows.filter(line.str.contains(f'[^\\s"{delimiter}]'))


@dataclass(frozen=True)
class Records:
    """One part of a delimited file, which a worker can read by itself."""

    lines: LineRange
    layout: Layout
    columns: Columns

    @property
    def place(self) -> Place:
        return self.lines.place

    @property
    def file(self) -> Location:
        return self.lines.file

    def read(self, validator: RowValidator) -> pl.DataFrame:
        lines = split_lines(self.lines.content(), self.lines.first)
        return self.layout.pick(lines, self.columns, validator, self.place)


@dataclass(frozen=True)
class DelimitedTable:
    """A CSV or TSV file whose layout is known."""

    place: Place
    file: Location
    layout: Layout
    is_recoded: bool = False  # The user's file is in another encoding, and `file` is its copy in UTF-8.

    @property
    def header(self) -> Sequence[str]:
        return self.layout.header.names

    @property
    def has_header(self) -> bool:
        return self.layout.header.row is not None

    def cut(self, columns: Columns, chunk_lines: int, typed: Collection[str] = ()) -> ChunkedFile:
        layout = self.layout
        if layout.quoting:
            cut = cut_records(self.place, self.file, chunk_lines, layout.delimiter)
        else:
            cut = cut_lines(self.place, self.file, chunk_lines)
        above = 0 if layout.header.row is None else layout.header.row + 1
        parts = [Records(lines, layout, columns) for lines in cut.parts]
        return replace(cut, lines=max(cut.lines - above, 0), parts=parts)


def sniff(name: str, head: bytes, expected: Expected, is_csv: bool) -> Layout:
    """Works out a file's layout from its first bytes. `is_csv` rules out that the file is lines of bare text.

    The delimiter is the one that reveals a header of known names. That holds under a title row too, where
    `csv.Sniffer` fails.
    """
    if len(head) >= HEAD_BYTES and b"\n" in head:
        head = head[: head.rfind(b"\n") + 1]  # The last line may have been cut short.
    lines = split_lines(head, 0)
    readings = {delimiter: _first_rows(lines, delimiter) for delimiter in _DELIMITERS}
    headers = {delimiter: expected.best_header(rows) for delimiter, rows in readings.items()}
    named = max(headers, key=lambda each: (headers[each][0], sum(map(bool, headers[each][1].names))))
    score, header = headers[named]
    delimiter = next((each for each in _DELIMITERS if _is_table(readings[each], each == "\t" or is_csv)), "\t")
    if score > 1 or (score and len(header.names) == 1 and not _is_table(readings[delimiter], True)):
        return Layout(named, True, header)

    refuse_text(name, head)
    if fields := expected.without_names(readings[delimiter], is_csv or delimiter != "\t"):
        return Layout(delimiter, delimiter != "\t" or _quotes_its_fields(lines), fields)
    if score and len(header.names) > 1:
        return Layout(named, True, header)
    return Layout(delimiter, True, fullest_row(readings[delimiter]))


def _first_rows(lines: pl.DataFrame, delimiter: str) -> Rows:
    rows = _split(lines.head(100 * HEADER_WITHIN), delimiter, quoting=True).head(HEADER_WITHIN)
    return rows.select("row", pl.col("cells").fill_null(pl.col("line").str.split(delimiter))).rows()


def _is_table(rows: Rows, is_likely: bool) -> bool:
    """Tells whether rows look like a table. Prose has commas too, but not the same number on every line."""
    usual = usual_width(rows)
    if is_likely:
        return usual > 1
    return usual > 2 and all(len(cells) == usual for _, cells in rows)


def _quotes_its_fields(lines: pl.DataFrame) -> bool:
    """Tells whether a tab-separated file without a header quotes its fields.

    Quotes are literal in such formats, unless a spreadsheet has saved the file since.
    """
    cells = lines["line"].str.split("\t")
    quoted = cells.explode().filter(cells.explode().str.contains('"', literal=True))
    if not len(quoted) or not quoted.str.contains(r'^ *"(?:[^"]|"")*" *$').all():
        return False
    return bool(cells.list.first().str.contains('^(".*")?$').all() or quoted.str.contains('.""').any())
