"""A data set that has been measured and cut into chunks, but not yet parsed."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from workflows.files.validation import Fault, Place, RowValidator
from workflows.storage import Location

CHUNK_LINES = 20_000
ROWS_PER_FILE = 2**40  # A row's `row` value is its file's number times this, plus its line number.

Parse = Callable[..., pl.DataFrame]


@dataclass(frozen=True)
class Chunk:
    """Some rows of one or more files. Calling `parse(validator, *parts)` makes a table of them."""

    index: int
    parts: tuple[Any, ...]  # Each part has a `file` attribute.
    parse: Parse
    file_number: int = 0

    def parse_rows(self) -> tuple[pl.DataFrame, list[Fault]]:
        """Parses the chunk, and returns its good rows and its faults."""
        validator = RowValidator()
        rows = self.parse(validator, *self.parts)
        return rows.with_columns(pl.col("row") + self.file_number * ROWS_PER_FILE), validator.faults

    def read(self) -> pl.DataFrame:
        """Returns only the good rows. Call it after the bad ones have been dealt with."""
        return self.parse_rows()[0]


@dataclass(frozen=True)
class Dataset:
    """The chunks of one or more files."""

    label: str
    digest: str  # It covers the bytes, and how they are read.
    lines: int
    chunks: list[Chunk]

    @classmethod
    def of_parts(cls, label: str, digest: str, lines: int, parts: Iterable[tuple[Any, ...]], parse: Parse) -> "Dataset":
        """Makes a chunk of each tuple of parts."""
        return cls(label, digest, lines, [Chunk(index, each, parse) for index, each in enumerate(parts)])

    @classmethod
    def concat(cls, label: str, files: Iterable["Dataset"], *how: object) -> "Dataset":
        """Joins the data sets of single files. `how` is whatever else decides which rows their bytes give."""
        digest = hashlib.sha256(repr(how).encode())
        lines = 0
        chunks: list[Chunk] = []
        for number, file in enumerate(files):
            digest.update(file.digest.encode())
            lines += file.lines
            for chunk in file.chunks:
                chunks.append(replace(chunk, index=len(chunks), file_number=number))
        return cls(label, digest.hexdigest(), lines, chunks)


@dataclass(frozen=True)
class Adapted:
    """A part of a file whose rows pass through a function as they are read."""

    part: Any
    adapt: Callable[[pl.DataFrame], pl.DataFrame]

    @property
    def place(self) -> Place:
        return self.part.place

    @property
    def file(self) -> Location:
        return self.part.file

    def read(self, validator: RowValidator) -> pl.DataFrame:
        return self.adapt(self.part.read(validator))


@dataclass(frozen=True)
class ChunkedFile:
    """A file that is cut into parts, before a reader has said how to parse them."""

    name: str
    digest: str
    lines: int  # It counts the rows of data, less any blank ones at the end.
    parts: Sequence[Any]

    def dataset(self, parse: Parse) -> Dataset:
        """Makes a data set with one chunk for each part."""
        return Dataset.of_parts(self.name, self.digest, self.lines, [(part,) for part in self.parts], parse)

    def adapted(self, adapt: Callable[[pl.DataFrame], pl.DataFrame]) -> "ChunkedFile":
        return replace(self, parts=[Adapted(part, adapt) for part in self.parts])

    def first_rows(self) -> pl.DataFrame:
        """Returns the unparsed rows of the first part that has any. The table is empty if none has."""
        tables = (part.read(RowValidator()) for part in self.parts)
        return next((rows for rows in tables if len(rows)), pl.DataFrame())

    def column(self, role: str) -> Iterator[pl.Series]:
        """Yields the unparsed values of one role, part by part."""
        for part in self.parts:
            rows = part.read(RowValidator())
            if role in rows:
                yield rows[role].drop_nulls()


def digest_of(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()
