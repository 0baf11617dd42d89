"""Reads CSV and TSV files, with a header or without."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import polars as pl

from workflows.files.chunks import ChunkedFile
from workflows.files.columns import Columns, plain
from workflows.files.lines import LineRange, cut_lines, cut_records, quoted_field, split_lines
from workflows.files.validation import Place, RowValidator
from workflows.storage import Location

HEAD_BYTES = 2**18

_DELIMITERS = "\t,;|"
_HEADER_WITHIN = 30  # The header is looked for in this many rows at the top of a file.
_QUOTED = r'(?s)^ *"((?:[^"]|"")*)" *$'

Rows = list[tuple[int, list[str]]]  # Each row is its line number and its cells.


@dataclass(frozen=True)
class Positional:
    """The fields of a format that has no header."""

    names: tuple[str, ...]
    required: int


@dataclass(frozen=True)
class Layout:
    """The way a delimited file is written: its delimiter, its quoting and its header."""

    delimiter: str
    quoting: bool
    header: tuple[str, ...]
    header_row: int | None  # It is None if the format has no header. `header` then names the format's fields.
    fewest: int  # A row must have at least this many fields.

    def cells(self, lines: pl.DataFrame) -> pl.DataFrame:
        """Splits lines into a `cells` column, and marks as `unclosed` each row with a quote that never ends."""
        line = pl.col("line")
        cell = pl.element()
        if not (self.quoting and lines["line"].str.contains('"', literal=True).any()):
            return lines.with_columns(cells=line.str.split(self.delimiter), unclosed=False)
        fields = (line + self.delimiter).str.extract_all(
            f"(?:{quoted_field(self.delimiter)}|[^{self.delimiter}]*)[{self.delimiter}]"
        )
        unquoted = cell.str.extract(_QUOTED).str.replace_all('""', '"', literal=True).fill_null(cell)
        is_open = cell.str.contains('^ *"') & (cell.str.count_matches('"', literal=True) % 2 == 1)
        return lines.with_columns(cells=fields.list.eval(cell.str.head(-1))).with_columns(
            cells=pl.col("cells").list.eval(unquoted),
            unclosed=pl.col("cells").list.eval(is_open).list.any() & (self.delimiter != "\t"),
        )

    def pick(self, lines: pl.DataFrame, columns: Columns, validator: RowValidator, place: Place) -> pl.DataFrame:
        """Returns `row`, `line` and the text of the given columns, for each row that holds data."""
        rows = self.cells(lines.filter(pl.col("line").str.contains(f'[^\\s"{self.delimiter}]')))
        cells = pl.col("cells")
        width = len(self.header)
        if self.header_row is not None:  # Files that were joined together repeat their header.
            rows = rows.filter(pl.col("row") > self.header_row, ~self._is_header(cells))
        rows = validator.reject(
            rows, place, pl.col("unclosed"), "a quote opens and never closes. Check the quotes there."
        )
        if not rows["cells"].list.len().is_between(self.fewest, width).all():
            has_more = cells.list.slice(width).list.join("").str.strip_chars() != ""
            rows = validator.reject(rows, place, (cells.list.len() < self.fewest) | has_more, self._wrong_width)
        texts = {role: cells.list.get(at, null_on_oob=True).str.strip_chars() for role, at in columns.items()}
        return rows.select("row", "line", **texts)

    def _is_header(self, cells: pl.Expr) -> pl.Expr:
        same = (cells.list.get(at, null_on_oob=True) == name for at, name in enumerate(self.header[:3]))
        return pl.all_horizontal(*same, len(self.header) > 1).fill_null(False)

    def _wrong_width(self, row: dict) -> str:
        expected = "as in the header" if self.header_row is not None else f"({', '.join(self.header)})"
        kind = "tab-separated field(s)" if self.delimiter == "\t" else "field(s)"
        return f"found {len(row['cells'])} {kind}, expected {len(self.header)} {expected}. Fix or remove the line."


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
        lines = self.lines.read(validator, self.layout.delimiter if self.layout.quoting else None)
        return self.layout.pick(lines, self.columns, validator, self.place)


@dataclass(frozen=True)
class DelimitedTable:
    """A CSV or TSV file whose layout is known."""

    place: Place
    file: Location
    layout: Layout

    @property
    def header(self) -> Sequence[str]:
        return self.layout.header

    def cut(self, columns: Columns, chunk_lines: int) -> ChunkedFile:
        """Cuts the file into parts of at most `chunk_lines` records, which give these columns when read."""
        layout = self.layout
        if layout.quoting:
            cut = cut_records(self.place, self.file, chunk_lines, layout.delimiter)
        else:
            cut = cut_lines(self.place, self.file, chunk_lines)
        above = 0 if layout.header_row is None else layout.header_row + 1
        parts = [Records(lines, layout, columns) for lines in cut.parts]
        return replace(cut, lines=max(cut.lines - above, 0), parts=parts)


def sniff(head: bytes, known: Collection[str], positional: Positional | None, is_csv: bool) -> tuple[Layout, int]:
    """Works out a file's layout from its first bytes, and returns it with the number of known names in its header.

    `is_csv` rules out that the file is lines of bare text.
    """
    if len(head) >= HEAD_BYTES and b"\n" in head:
        head = head[: head.rfind(b"\n") + 1]  # The last line may have been cut short.
    readings = {delimiter: _first_rows(head, delimiter) for delimiter in _DELIMITERS}
    score, _, layout = max(
        (_best_header(rows, delimiter, known) for delimiter, rows in readings.items()), key=lambda found: found[:2]
    )
    delimiter = next((each for each in _DELIMITERS if _is_table(readings[each], each == "\t" or is_csv)), "\t")
    if score > 1 or (score and len(layout.header) == 1 and not _is_table(readings[delimiter], True)):
        return layout, score
    if positional and _fits(positional, readings[delimiter], is_csv or delimiter != "\t"):
        quoting = delimiter != "\t" or _quotes_its_fields(head)
        return Layout(delimiter, quoting, header=positional.names, header_row=None, fewest=positional.required), 0
    if score and len(layout.header) > 1:
        return layout, score
    row, cells = max(readings[delimiter], key=lambda row: _filled(row[1]), default=(0, []))
    return _with_header(delimiter, row, cells), 0


def _first_rows(head: bytes, delimiter: str) -> Rows:
    lines = split_lines(head, 0, delimiter).filter(pl.col("line").str.contains(f'[^\\s"{delimiter}]'))
    layout = Layout(delimiter, quoting=True, header=(), header_row=None, fewest=0)
    return layout.cells(lines.head(_HEADER_WITHIN)).select("row", "cells").rows()


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _best_header(rows: Rows, delimiter: str, known: Collection[str]) -> tuple[int, int, Layout]:
    """Finds the likeliest header, and returns its count of known names, its count of filled cells, and its layout.

    One known name is enough only in a row that is fuller than all above it, as a title above a table is not.
    """
    best = (0, 0, _with_header(delimiter, 0, []))
    fullest = 0
    for row, cells in rows:
        score = len({plain(cell) for cell in cells if len(cell) < 100} & set(known))
        filled = _filled(cells)
        could_be_header = score > 1 or (score == 1 and filled > fullest)
        if could_be_header and (score, filled) > best[:2]:
            best = (score, filled, _with_header(delimiter, row, cells))
        fullest = max(fullest, filled)
    return best


def _with_header(delimiter: str, row: int, cells: list[str]) -> Layout:
    names = [cell.strip() for cell in cells]
    while names and not names[-1]:
        names.pop()
    return Layout(delimiter, quoting=True, header=tuple(names), header_row=row, fewest=len(names))


def _usual_width(rows: Rows) -> int:
    widths = [len(cells) for _, cells in rows]
    return max(widths, key=lambda width: (widths.count(width), width), default=0)


def _is_table(rows: Rows, is_likely: bool) -> bool:
    """Tells whether rows look like a table. Prose has commas too, but not the same number on every line."""
    usual = _usual_width(rows)
    if is_likely:
        return usual > 1
    return usual > 2 and all(len(cells) == usual for _, cells in rows)


def _fits(positional: Positional, rows: Rows, is_csv: bool) -> bool:
    """Tells whether rows fit a format that has no header.

    Any table would pass for a format of two free texts, so a CSV's first row is then taken for a header.
    """
    widths = [_filled(cells) for _, cells in rows]
    is_wide_enough = any(len(cells) >= positional.required for _, cells in rows)
    return is_wide_enough and min(widths) <= len(positional.names) and not (is_csv and positional.required < 3)


def _quotes_its_fields(head: bytes) -> bool:
    """Tells whether a tab-separated file without a header quotes its fields.

    Quotes are literal in such formats, unless a spreadsheet has saved the file since.
    """
    cells = split_lines(head, 0)["line"].str.split("\t")
    quoted = cells.explode().filter(cells.explode().str.contains('"', literal=True))
    all_quoted = cells.list.first().str.contains('^(".*")?$').all()
    return bool(len(quoted) and quoted.str.contains(_QUOTED).all() and (all_quoted or quoted.str.contains('.""').any()))
