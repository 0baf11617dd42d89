"""Finds the header among the first rows of a CSV file or a sheet, and picks columns from the rows below it."""

from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from workflows.files.columns import Columns, plain
from workflows.files.validation import Place, RowValidator

HEADER_WITHIN = 30  # The header is looked for in this many rows at the top of a file.

Rows = list[tuple[int, list[str]]]  # Each row is its number and its cells.


@dataclass(frozen=True)
class Header:
    """The names of a table's columns."""

    names: tuple[str, ...]
    fewest: int  # A row must have at least this many fields.
    row: int | None = None  # It is None if the file has no header, and the names are a format's own or are numbers.

    @classmethod
    def of_row(cls, row: int, cells: list[str]) -> "Header":
        names = [cell.strip() for cell in cells]
        while names and not names[-1]:
            names.pop()
        return cls(tuple(names), len(names), row)

    def pick(self, rows: pl.DataFrame, columns: Columns, validator: RowValidator, place: Place) -> pl.DataFrame:
        """Replaces the column `cells` with the texts of the given columns, in each row that holds data."""
        cells = pl.col("cells")
        width = len(self.names)
        if self.row is not None:  # Files that were joined together repeat their header.
            same = (cells.list.get(at, null_on_oob=True) == name for at, name in enumerate(self.names[:3]))
            rows = rows.filter(pl.col("row") > self.row, ~pl.all_horizontal(*same, width > 1).fill_null(False))
        rows = validator.reject(rows, place, cells.is_null(), "a quote opens and never closes. Check the quotes there.")
        if not rows["cells"].list.len().is_between(self.fewest, width).all():
            has_more = cells.list.slice(width).list.join("").str.strip_chars() != ""
            rows = validator.reject(rows, place, (cells.list.len() < self.fewest) | has_more, self._wrong_width)
        texts = {role: cells.list.get(at, null_on_oob=True).str.strip_chars() for role, at in columns.items()}
        return rows.select(pl.exclude("cells"), **texts)

    def _wrong_width(self, row: dict) -> str:
        expected = "as in the header" if self.row is not None else f"({', '.join(self.names)})"
        is_tabbed = "\t" in row.get("line", "") or (self.row is None and len(row["cells"]) == 1)
        kind = "tab-separated field(s)" if is_tabbed else "field(s)"
        return f"found {len(row['cells'])} {kind}, expected {len(self.names)} {expected}. Fix or remove the line."


@dataclass(frozen=True)
class Expected:
    """What a reader knows of the table that it is about to open."""

    known: Collection[str]  # These column names help to recognise a header.
    fields: Header | None = None  # These are the fields of the reader's format that has no header.
    numbered: bool = False  # The user has named columns by their numbers.

    def best_header(self, rows: Rows) -> tuple[int, Header]:
        """Finds the likeliest header, and returns it after its count of known names.

        One known name is enough only in a row that is fuller than all above it, as a title above a table is not.
        """
        best = (0, 0, Header.of_row(0, []))
        fullest = 0
        for row, cells in rows:
            score = len({plain(cell) for cell in cells if len(cell) < 100} & set(self.known))
            filled = _filled(cells)
            could_be_header = score > 1 or (score == 1 and filled > fullest)
            if could_be_header and (score, filled) > best[:2]:
                best = (score, filled, Header.of_row(row, cells))
            fullest = max(fullest, filled)
        return best[0], best[2]

    def without_names(self, rows: Rows, is_csv: bool) -> Header | None:
        """Returns the fields of rows that have no header, if there is reason to think that they have none.

        Any table would pass for a format of two free texts, so a CSV's first row is then taken for a header.
        """
        if self.numbered and rows:
            width = usual_width(rows)
            if rows[0][1] == [str(at) for at in range(width)]:  # pandas writes such a header.
                return Header.of_row(*rows[0])
            return Header(tuple(str(at + 1) for at in range(width)), width)
        if not self.fields or (is_csv and self.fields.fewest < 3):
            return None
        is_wide_enough = any(len(cells) >= self.fields.fewest for _, cells in rows)
        fits = is_wide_enough and min(_filled(cells) for _, cells in rows) <= len(self.fields.names)
        return self.fields if fits else None


def fullest_row(rows: Rows) -> Header:
    return Header.of_row(*max(rows, key=lambda row: _filled(row[1]), default=(0, [])))


def usual_width(rows: Rows) -> int:
    widths = [len(cells) for _, cells in rows]
    return max(widths, key=lambda width: (widths.count(width), width), default=0)


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)
