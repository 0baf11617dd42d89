"""Cuts text files into chunks of whole lines, or whole quoted records, that any worker can read by itself."""

import codecs
import hashlib
import io
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np
import polars as pl

from workflows.files.chunks import ChunkedFile
from workflows.files.records import records
from workflows.files.text import UNREADABLE, decode, whole_lines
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

    def content(self) -> bytes:
        return self.file.read(self.start, self.end)

    def read(self, validator: RowValidator) -> pl.DataFrame:
        return readable(split_lines(self.content(), self.first), validator, self.place)


def split_lines(content: bytes, first: int) -> pl.DataFrame:
    """Splits bytes into the columns `row`, the 0-based line number, and `line`."""
    if first == 0:
        content = content.removeprefix(codecs.BOM_UTF8)
    content = content.removesuffix(b"\x1a")
    text = decode(content if content.endswith(b"\n") else content + b"\n").alias("line")
    if b"\r" in content:
        text = text.str.replace_all("\r+\n", "\n")
    return text.str.split("\n").explode()[:-1].to_frame().with_columns(row=pl.int_range(pl.len()) + first)


def readable(lines: pl.DataFrame, validator: RowValidator, place: Place, column: str = "line") -> pl.DataFrame:
    """Rejects the lines with bytes that could not be decoded, and returns the others."""
    cause = "the line has bytes that are not text in the file's encoding. Fix it, or give the right --encoding."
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
    cut = cut_lines(place, file, chunk_lines)
    if not any(b'"' in block for block in file.blocks()):
        return cut

    parts = []
    start = 0
    first = 0
    count = 0
    # In Latin-1 each byte is a character, so the texts' lengths are offsets into the file.
    with io.TextIOWrapper(file.open(), "latin-1", newline="\n") as lines:
        opening = lines.readline()
        unmarked = opening.replace(codecs.BOM_UTF8.decode("latin-1"), "   ")
        texts = (text for text, _ in records(chain([unmarked], lines), delimiter))
        while some := list(islice(texts, chunk_lines)):
            content = "".join(some)
            parts.append(LineRange(place, file, first, start, start + len(content)))
            start += len(content)
            first += content.count("\n")
            count += len(some)
    return replace(cut, lines=count, parts=parts)
