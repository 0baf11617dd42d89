"""Cuts text files into chunks of whole lines, or whole quoted records, that any worker can read by itself."""

import codecs
import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from workflows.files import limits
from workflows.files.chunks import ChunkedFile
from workflows.files.text import UNREADABLE, count_line_ends, decode, whole_lines
from workflows.files.validation import Place, RowValidator
from workflows.storage import Location


@dataclass(frozen=True)
class LineRange:
    """Consecutive lines of a UTF-8 file, which may be a staged copy of the user's."""

    place: Place
    file: Location
    first: int  # This is the first line's number, counted from 0.
    start: int
    end: int

    def read(self, validator: RowValidator, delimiter: str | None = None) -> pl.DataFrame:
        lines = split_lines(self.file.read(self.start, self.end), self.first, delimiter)
        return readable(lines, validator, self.place)


def quoted_field(delimiter: str, possessive: str = "") -> str:
    """Returns the pattern of a quoted field.

    Pass `possessive="+"` for Python's matcher, so that it keeps no state to backtrack. Polars lacks that syntax.
    """
    # TSV often has bare quotes, and two on different lines must not join those lines.
    barred = ["\n", "\t"] if delimiter == "\t" else [""]
    return " *(?:" + "|".join(f'"(?:[^"{each}]+{possessive}|"")*{possessive}"' for each in barred) + ") *"


def _record(delimiter: str) -> str:
    """Returns the pattern of a whole record. A field whose quotes do not pair up is taken as it stands."""
    field = f"(?>{quoted_field(delimiter, '+')}(?=[{delimiter}]|\r*\n)|[^{delimiter}\n]*+)"
    return f'[^"\n]*+\n|(?:{field}[{delimiter}])*+{field}\r*\n'


def split_lines(content: bytes, first: int, delimiter: str | None = None) -> pl.DataFrame:
    """Splits bytes into the columns `row`, the 0-based line number, and `line`.

    With a delimiter, a line break within quotes does not end a line.
    """
    if first == 0:
        content = content.removeprefix(codecs.BOM_UTF8)
    content = content.removesuffix(b"\x1a")
    text = decode(content if content.endswith(b"\n") else content + b"\n").alias("line")
    if b"\r" in content:
        text = text.str.replace_all("\r+\n", "\n")
    if delimiter is None or b'"' not in content:
        lines = text.str.split("\n").explode()[:-1]
        return lines.to_frame().with_columns(row=pl.int_range(pl.len()) + first)
    records = pl.DataFrame({"line": re.findall(_record(delimiter), text[0])})
    spans = pl.col("line").str.count_matches("\n", literal=True).cast(pl.Int64)
    return records.select(pl.col("line").str.head(-1), row=spans.cum_sum() - spans + first)


def readable(lines: pl.DataFrame, validator: RowValidator, place: Place, column: str = "line") -> pl.DataFrame:
    """Rejects the lines with bytes that could not be decoded, and returns the others."""
    cause = "the line has bytes that are not text in the file's encoding. Fix it, or give --encoding."
    return validator.reject(lines, place, pl.col(column).str.contains(UNREADABLE, literal=True), cause)


def cut_lines(place: Place, file: Location, chunk_lines: int) -> ChunkedFile:
    """Cuts a file into ranges of at most `chunk_lines` lines, and leaves out any blank lines at its end."""
    digest = hashlib.sha256()
    starts = [0]
    offset = 0
    newlines = 0
    count = 0  # This and `end` reach as far as the last line that is not blank.
    end = 0
    for block in whole_lines(file.blocks(), place.file):
        digest.update(block)
        breaks = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n"))
        starts += (offset + 1 + breaks[(-newlines - 1) % chunk_lines :: chunk_lines]).tolist()
        if filled := len(block.rstrip(b"\r\n")):
            count = newlines + int(breaks.searchsorted(filled)) + 1
            end = offset + filled
        offset += len(block)
        newlines += len(breaks)

    bounds = [*(start for start in starts if start < end), end]
    parts = [LineRange(place, file, at * chunk_lines, bounds[at], bounds[at + 1]) for at in range(len(bounds) - 1)]
    return ChunkedFile(place.file, digest.hexdigest(), count, parts)


def cut_records(place: Place, file: Location, chunk_lines: int, delimiter: str) -> ChunkedFile:
    """Cuts a file into ranges of at most `chunk_lines` records, and never within a quoted field."""
    digest = hashlib.sha256()
    parts = []
    start = 0
    first = 0
    count = 0
    for content, records in _runs_of_records(whole_lines(file.blocks(), place.file), chunk_lines, delimiter):
        digest.update(content)
        parts.append(LineRange(place, file, first, start, start + len(content)))
        start += len(content)
        first += count_line_ends(content)
        count += records
    return ChunkedFile(place.file, digest.hexdigest(), count, parts)


def _runs_of_records(blocks: Iterator[bytes], size: int, delimiter: str) -> Iterator[tuple[bytes, int]]:
    """Yields the bytes of up to `size` whole records at a time, with the number of those records."""
    record = re.compile(b"(?:%s)?(?:%s)" % (codecs.BOM_UTF8, _record(delimiter).encode()))
    buffer = bytearray()
    at = 0
    records = 0
    more = True
    while more:
        block = next(blocks, b"")
        more = bool(block)
        buffer += block
        if more and not block.endswith(b"\n"):
            buffer += b"\n"

        # A quote that is open near the buffer's end may yet close in the next block.
        settled = len(buffer) - limits.LINE_BYTES if more else len(buffer)
        while at < settled:
            at = record.match(buffer, at).end()  # type: ignore[union-attr]
            records += 1
            if records == size or at == len(buffer):
                yield bytes(buffer[:at]), records
                del buffer[:at]
                settled -= at
                at = 0
                records = 0
