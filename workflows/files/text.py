"""Any text file as UTF-8 with line feeds. Bytes that spell no character become NUL, which makes their row a bad one."""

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

_STAGING_FORMAT = 1  # part of each staged file's name


@dataclass(frozen=True)
class Text:
    stream: Stream
    encoding: str
    ends_lines_with_cr: bool  # as Excel for Mac once did

    @classmethod
    def open(cls, stream: Stream, given_encoding: str | None) -> "Text":
        encoding = detect_encoding(stream, given_encoding)
        head = stream.head(2**16).decode(encoding, "ignore")
        return cls(stream, encoding, head.count("\r") > 2 * head.count("\n"))

    def blocks(self, advance: Advance = unheard) -> Iterator[bytes]:
        blocks = self.stream.blocks(advance)
        if self.encoding != UTF_8:
            blocks = (text.encode() for text in codecs.iterdecode(blocks, self.encoding, _marking_errors()))
        return (block.replace(b"\r", b"\n") for block in blocks) if self.ends_lines_with_cr else blocks

    def plain(self, staging: Location) -> Location:
        """The file itself if workers can read any part of it as it is, and otherwise a copy that they can."""
        if self.encoding == UTF_8 and not self.ends_lines_with_cr and not self.stream.is_packed:
            return self.stream.file
        return staged(staging, self.stream.digest(self.encoding), self.blocks())


def staged(staging: Location, digest: str, blocks: Iterable[bytes]) -> Location:
    """A file of these blocks, which are not asked for if it is already there."""
    if not (file := staged_name(staging, digest)).is_file():
        with file.create() as sink:
            for block in blocks:
                sink.write(block)
    return file


def staged_name(staging: Location, digest: str) -> Location:
    return staging / f"{digest[:24]}-{_STAGING_FORMAT}"


def whole_lines(blocks: Iterable[bytes], name: str) -> Iterator[bytes]:
    """The same bytes, in blocks that end where a line does. No block given is longer than a line may be."""
    rest, lines = b"", 0
    for block in blocks:
        first_end, last_end = block.find(b"\n"), block.rfind(b"\n") + 1
        if len(rest) + (first_end if last_end else len(block)) > limits.LINE_BYTES:
            raise InputError(
                f"{name}, line {lines + 1}: the line is longer than {limits.LINE_BYTES:,} bytes, which is the limit. "
                "Check that the file has one row on each line."
            )
        if last_end:
            yield rest + block[:last_end]
            rest, lines = b"", lines + count_line_ends(block)
        rest += block[last_end:]
    if rest:
        yield rest


def count_line_ends(block: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))  # four times as fast as bytes.count


def decode(content: bytes) -> pl.Series:
    """One string. Valid UTF-8 goes to polars as it is: the way through Python's str takes ten times as long."""
    try:
        return pl.Series([content]).cast(pl.String)
    except pl.exceptions.ComputeError:
        return pl.Series([content.decode(UTF_8, _marking_errors())])


def _marking_errors() -> str:
    codecs.register_error(name := "copydesk.mark", lambda error: (UNREADABLE, error.end))
    return name
