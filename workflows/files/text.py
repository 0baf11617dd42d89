"""Reads any text file as UTF-8 with line feeds. Undecodable bytes become NUL, which makes their row a bad one."""

import codecs
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import chardet
import numpy as np
import polars as pl

from workflows.errors import InputError
from workflows.files import limits
from workflows.files.streams import Advance, Stream, ignore_progress, staged
from workflows.storage import Location

UNREADABLE = "\0"

_UTF_8 = ("utf-8", "utf-8-sig")
_UNICODE = (*_UTF_8, "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_ENCODINGS = ("ascii", *_UNICODE, "gb18030", "big5hkscs", "cp932", "cp949", "cp1251", "cp1252")
_ASCII = bytes(range(128))


@dataclass(frozen=True)
class Text:
    """A text file whose encoding and line ends are known."""

    stream: Stream
    encoding: str
    ends_lines_with_cr: bool  # Excel for Mac once ended lines with a carriage return alone.

    @classmethod
    def open(cls, stream: Stream, given_encoding: str | None) -> "Text":
        encoding = given_encoding or chardet.detect(_sample(stream), include_encodings=_ENCODINGS)["encoding"]
        if not encoding and b"\0" in stream.head(16):
            raise InputError(f"{stream} is not text, Parquet or xlsx. Give one of those, or name its --encoding.")
        encoding = "utf-8" if encoding in ("ascii", None) else encoding
        head = stream.head(2**16).decode(encoding, "ignore")
        return cls(stream, codecs.lookup(encoding).name, ends_lines_with_cr=head.count("\r") > 2 * head.count("\n"))

    @property
    def is_unicode(self) -> bool:
        return self.encoding in _UNICODE

    @property
    def is_utf_8(self) -> bool:
        return self.encoding in _UTF_8

    def blocks(self, advance: Advance = ignore_progress) -> Iterator[bytes]:
        """Yields the text as blocks of UTF-8 with line feeds."""
        blocks = self.stream.blocks(advance)
        if not self.is_utf_8:
            blocks = (text.encode() for text in codecs.iterdecode(blocks, self.encoding, _marking_errors()))
        try:
            for block in blocks:
                yield block.replace(b"\r", b"\n") if self.ends_lines_with_cr else block
        except UnicodeError as error:
            raise InputError(f"{self.stream} is not {self.encoding}: {error}. Give another --encoding.") from None

    def plain(self, staging: Location) -> Location:
        """Returns the file itself if workers can read any part of it as it is, and otherwise a plain UTF-8 copy."""
        if self.is_utf_8 and not self.ends_lines_with_cr and not self.stream.is_packed:
            return self.stream.file
        return staged(staging, self.stream.digest(self.encoding), self.blocks())


def _sample(stream: Stream) -> bytes:
    """Returns a file's first line, and the line that has the most to say about its encoding."""
    with stream.open() as file:
        first = file.readline(2**16)
        blocks = iter(lambda: file.read(2**20) + file.readline(2**20), b"")
        block = next((each for each in blocks if not each.isascii() or b"\0" in each), b"")
    return first + max(block.splitlines(keepends=True), key=lambda line: len(line.translate(None, _ASCII)), default=b"")


def whole_lines(blocks: Iterable[bytes], name: str) -> Iterator[bytes]:
    """Yields the same bytes in blocks that end where a line does. No block given may be longer than the line limit."""
    rest = b""
    lines = 0
    for block in blocks:
        first_end = block.find(b"\n")
        last_end = block.rfind(b"\n") + 1
        if len(rest) + (first_end if last_end else len(block)) > limits.LINE_BYTES:
            raise InputError(
                f"{name}, line {lines + 1}: the line is longer than {limits.LINE_BYTES:,} bytes, which is the limit. "
                "Check that the file has one row on each line."
            )
        if last_end:
            yield rest + block[:last_end]
            rest = b""
            lines += count_line_ends(block)
        rest += block[last_end:]
    if rest:
        yield rest


def count_line_ends(block: bytes) -> int:
    # This is four times as fast as `bytes.count`.
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))


def decode(content: bytes) -> pl.Series:
    """Decodes bytes into a series of one string.

    Valid UTF-8 goes to polars as it is, since the way through Python's `str` takes ten times as long.
    """
    try:
        return pl.Series([content]).cast(pl.String)
    except pl.exceptions.ComputeError:
        return pl.Series([content.decode("utf-8", _marking_errors())])


def _marking_errors() -> str:
    """Registers the error handler that turns undecodable bytes into NUL, and returns its name."""
    name = "copydesk.mark"
    codecs.register_error(name, lambda error: (UNREADABLE, error.end))
    return name
