"""A data set that has been measured and cut up, but not parsed."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from workflows.files.validation import BadRow, RowValidator

CHUNK_LINES = 20_000
ROWS_PER_FILE = 2**40  # `row` is a file's number times this, plus the line

Parse = Callable[..., pl.DataFrame]


@dataclass(frozen=True)
class Chunk:
    """Some rows of one or more files, and how to make a table of them: `parse(sieve, *parts)`."""

    index: int
    parts: tuple[Any, ...]  # each has a `file`
    parse: Parse
    file_number: int = 0

    def parse_rows(self) -> tuple[pl.DataFrame, list[BadRow]]:
        rows = self.parse(validator := RowValidator(), *self.parts)
        return rows.with_columns(pl.col("row") + self.file_number * ROWS_PER_FILE), validator.bad

    def read(self) -> pl.DataFrame:
        """The good rows, for after the bad ones have been dealt with."""
        return self.parse_rows()[0]


@dataclass(frozen=True)
class Section:
    """One file's share of a data set, or that of files that are read side by side."""

    digest: str
    lines: int
    parts: Sequence[tuple[Any, ...]]
    parse: Parse


@dataclass(frozen=True)
class Dataset:
    label: str
    digest: str  # of the bytes, and of how they are read
    lines: int
    chunks: list[Chunk]

    @classmethod
    def of(cls, label: str, sections: Iterable[Section], *how: object) -> "Dataset":
        digest, lines = hashlib.sha256(repr(how).encode()), 0
        chunks: list[Chunk] = []
        for number, section in enumerate(sections):
            digest.update(section.digest.encode())
            lines += section.lines
            for parts in section.parts:
                chunks.append(Chunk(len(chunks), parts, section.parse, number))
        return cls(label, digest.hexdigest(), lines, chunks)
