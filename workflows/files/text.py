"""Reads any text file as UTF-8 with line feeds. Undecodable bytes become NUL, which makes their row a bad one."""

import codecs
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from workflows.errors import InputError
from workflows.files import limits
from workflows.files.encodings import UTF_8, detect_encoding
from workflows.files.streams import Advance, Stream, unheard
from workflows.storage import Location

UNREADABLE = "\0"

_STAGING_FORMAT = 1  # This is part of each staged file's name.


@dataclass(frozen=True)
class Text:
    """A text file whose encoding and line ends are known."""

    stream: Stream
    encoding: str
    ends_lines_with_cr: bool  # Excel for Mac once ended lines with a carriage return alone.

    @classmethod
    def open(cls, stream: Stream, given_encoding: str | None) -> "Text":
        encoding = detect_encoding(stream, given_encoding)
        head = stream.head(2**16).decode(encoding, "ignore")
        return cls(stream, encoding, ends_lines_with_cr=head.count("\r") > 2 * head.count("\n"))

    def blocks(self, advance: Advance = unheard) -> Iterator[bytes]:
        """Returns the text as blocks of UTF-8 with line feeds."""
        blocks = self.stream.blocks(advance)
        if self.encoding != UTF_8:
            blocks = (text.encode() for text in codecs.iterdecode(blocks, self.encoding, _marking_errors()))
        if self.ends_lines_with_cr:
            blocks = (block.replace(b"\r", b"\n") for block in blocks)
        return blocks

    def plain(self, staging: Location) -> Location:
        """Returns the file itself if workers can read any part of it as it is, and otherwise a plain UTF-8 copy."""
        if self.encoding == UTF_8 and not self.ends_lines_with_cr and not self.stream.is_packed:
            return self.stream.file
        return staged(staging, self.stream.digest(self.encoding), self.blocks())


def staged(staging: Location, digest: str, blocks: Iterable[bytes]) -> Location:
    """Writes blocks to the staged file for a digest, and returns it. If that file exists, the blocks are not read."""
    file = staged_name(staging, digest)
    if not file.is_file():
        with file.create() as sink:
            for block in blocks:
                sink.write(block)
    return file


def staged_name(staging: Location, digest: str) -> Location:
    return staging / f"{digest[:24]}-{_STAGING_FORMAT}"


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
        return pl.Series([content.decode(UTF_8, _marking_errors())])


def _marking_errors() -> str:
    """Registers the error handler that turns undecodable bytes into NUL, and returns its name."""
    name = "copydesk.mark"
    codecs.register_error(name, lambda error: (UNREADABLE, error.end))
    return name
