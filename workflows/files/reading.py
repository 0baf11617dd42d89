"""What every reader is given."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from workflows.files.chunks import Dataset, Parse, Section
from workflows.files.columns import Columns
from workflows.files.context import ReadContext, Table
from workflows.files.times import TimeParser
from workflows.files.validation import RowValidator


@dataclass(frozen=True)
class CutTable:
    name: str
    digest: str
    lines: int
    parts: Sequence[Any]

    @classmethod
    def of(cls, table: Table, columns: Columns, chunk_lines: int) -> "CutTable":
        return cls(table.place.file, *table.cut(columns, chunk_lines))

    def section(self, parse: Parse) -> Section:
        return Section(self.digest, self.lines, [(part,) for part in self.parts], parse)

    def column(self, role: str) -> Iterator[pl.Series]:
        for part in self.parts:
            if role in (rows := part.read(RowValidator())):
                yield rows[role].drop_nulls()


@dataclass(frozen=True)
class Reading:
    context: ReadContext
    answers: bool  # whether a row must have its clicks or its description
    chunk_lines: int

    def source(self, label: str, format_name: str, sections: Sequence[Section]) -> Dataset:
        return Dataset.of(label, sections, format_name, self.answers, self.context.options.key)

    def time_parser(self, tables: Sequence[CutTable], role: str, mind: bool = False) -> TimeParser:
        """One for all the files, since a single day's file may not show which of its numbers is the day."""
        columns = (column for table in tables for column in table.column(role) if len(column))
        return TimeParser.for_column(columns, tables[0].name, self.context.options, mind)
