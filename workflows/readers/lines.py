"""Cuts text files into chunks of whole lines that any worker can read by itself."""

import codecs
import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from workflows.errors import InputError
from workflows.storage import Location

CHUNK_LINES = 20_000


@dataclass(frozen=True)
class Lines:
    """Consecutive lines of one file."""

    file: Location
    first: int  # 0-based
    start: int
    end: int

    def read(self) -> pl.DataFrame:
        """Columns `row` (the 0-based line number) and `line`, blank lines included."""
        text = decode(self.file.read(self.start, self.end), str(self.file), self.first)
        lines = pl.Series("line", [text.removesuffix("\n")]).str.split("\n").explode().str.strip_chars_end("\r")
        return lines.to_frame().with_columns(row=pl.int_range(pl.len()) + self.first)

    def reject(self, rows: pl.DataFrame, bad: pl.Expr, problem: Callable[[dict], str]) -> None:
        """Raise for the first of `rows` that is `bad`."""
        if len(found := rows.filter(bad)):
            row = found.row(0, named=True)
            raise InputError(f"{self.file}, line {row['row'] + 1}: {problem(row)}")


@dataclass(frozen=True)
class Chunk:
    """The same lines of one or more line-aligned files, and how to make a table of them."""

    index: int
    parts: tuple[Lines, ...]
    parse: Callable[..., pl.DataFrame]

    def read(self) -> pl.DataFrame:
        return self.parse(*self.parts)


@dataclass(frozen=True)
class Source:
    """A data set that has been measured but not parsed."""

    label: str
    digest: str  # of the bytes
    lines: int
    chunks: list[Chunk]

    @classmethod
    def of(
        cls, label: str, files: Sequence[Location], parse: Callable[..., pl.DataFrame], chunk_lines: int | None = None
    ) -> "Source":
        digest = hashlib.sha256(parse.__name__.encode())
        counts, parts = zip(*(_cut(file, chunk_lines or CHUNK_LINES, digest.update) for file in files), strict=True)
        if len(set(counts)) > 1:
            lengths = ", ".join(f"{file} has {count:,}" for file, count in zip(files, counts, strict=True))
            raise InputError(f"These files must have one line for each product, but {lengths}. Export them again.")
        if not counts[0]:
            raise InputError(f"{files[0]} is empty. Give a file that holds data.")
        chunks = [Chunk(index, lines, parse) for index, lines in enumerate(zip(*parts, strict=True))]
        return cls(label, digest.hexdigest(), counts[0], chunks)


def _cut(file: Location, chunk_lines: int, see: Callable[[bytes], None]) -> tuple[int, list[Lines]]:
    """The number of lines, less any blank ones at the end, and their chunks."""
    starts, offset, newlines, count, end = [0], 0, 0, 0, 0
    for block in file.blocks():
        see(block)
        breaks = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n"))
        starts += (offset + 1 + breaks[(-newlines - 1) % chunk_lines :: chunk_lines]).tolist()
        if filled := len(block.rstrip(b"\r\n")):
            count, end = newlines + int(breaks.searchsorted(filled)) + 1, offset + filled
        offset, newlines = offset + len(block), newlines + len(breaks)
    see(str(offset).encode())
    bounds = [*(start for start in starts if start < end), end]
    return count, [Lines(file, at * chunk_lines, bounds[at], bounds[at + 1]) for at in range(len(bounds) - 1)]


def decode(content: bytes, file: str, first_line: int) -> str:
    """UTF-8 text that starts at a file's 0-based `first_line`."""
    if first_line == 0:
        content = content.removeprefix(codecs.BOM_UTF8)
    try:
        if (position := content.find(b"\0")) < 0:  # UTF-16 can pass for UTF-8, but for its NULs
            return content.decode()
    except UnicodeDecodeError as error:
        position = error.start
    line = first_line + content.count(b"\n", 0, position) + 1
    raise InputError(f"{file}, line {line}: this is not UTF-8 text. Save the file as UTF-8, uncompressed.")


def fields(lines: Lines, names: Sequence[str], required: int | None = None) -> pl.DataFrame:
    """Tab-separated fields, with quotes taken literally and blank lines skipped."""
    rows = lines.read().filter(pl.col("line").str.strip_chars() != "").with_columns(pl.col("line").str.split("\t"))
    lines.reject(
        rows,
        ~pl.col("line").list.len().is_between(required or len(names), len(names)),
        lambda row: (
            f"found {len(row['line'])} tab-separated field(s), expected {len(names)} ({', '.join(names)}). "
            "Fix or remove the line."
        ),
    )
    columns = {name: pl.col("line").list.get(at, null_on_oob=True).str.strip_chars() for at, name in enumerate(names)}
    return rows.select("row", **columns)
