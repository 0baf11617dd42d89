"""Reads a file from start to end, whether it is plain, gzipped or in a zip archive."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import IO, Any

import pyarrow as pa

from workflows.errors import InputError
from workflows.storage import Location

Advance = Callable[[int], None]


@dataclass(frozen=True)
class Stream:
    """A plain or gzipped file, or one member of a zip archive."""

    file: Location
    member: str | None = None

    def __str__(self) -> str:
        return f"{self.file} ({self.member})" if self.member else str(self.file)

    @contextmanager
    def open(self, advance: Advance) -> Iterator[IO[bytes]]:
        """`advance` is told of each block of stored bytes that is read."""
        try:
            with self.file.open() as file, io.BufferedReader(_Counted(file, advance), 2**20) as raw:
                if self.member:
                    with zipfile.ZipFile(raw) as archive, archive.open(self.member) as member:
                        yield io.BufferedReader(member, 2**20)  # type: ignore[type-var]
                elif raw.peek(2).startswith(b"\x1f\x8b"):
                    yield io.BufferedReader(gzip.GzipFile(fileobj=raw), 2**20)
                else:
                    yield raw
        except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile, pa.ArrowInvalid, RuntimeError) as error:
            raise InputError(f"{self} cannot be unpacked: {error}. Download or export it again.") from None


class _Counted(io.RawIOBase):
    def __init__(self, file: pa.NativeFile, advance: Advance) -> None:
        self._file, self._advance = file, advance

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._file.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        self._advance(count := self._file.readinto(buffer))
        return count


def streams_in(file: Location) -> list[Stream]:
    if file.read(0, 4) != b"PK\x03\x04":
        return [Stream(file)]
    with Stream(file).open(lambda _: None) as raw:
        members = [PurePosixPath(member.filename) for member in zipfile.ZipFile(raw).infolist() if not member.is_dir()]
    return [
        Stream(file, str(member)) for member in members if not member.name.lower().startswith((".", "readme", "licen"))
    ]
