"""Reads a file's bytes from start to end, whether it is plain, gzipped or in a zip archive, and stages copies."""

import gzip
import hashlib
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import IO, Any

from workflows import storage
from workflows.errors import InputError
from workflows.files import limits
from workflows.storage import Location

Advance = Callable[[int], None]

ZIP = b"PK\x03\x04"
_GZIP = b"\x1f\x8b"
_STAGING_FORMAT = 2  # This is part of each staged file's name.
# zipfile raises RuntimeError for a password, and its subclass NotImplementedError for a method that it lacks.
DAMAGED = (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile, zipfile.BadZipFile, RuntimeError)


def ignore_progress(_: int) -> None:
    """Ignores a report of progress."""


@dataclass(frozen=True)
class Stream:
    """A file, or one member of a zip archive. Either may be gzipped."""

    file: Location
    member: str | None = None

    def __str__(self) -> str:
        return f"{self.file}/{self.member}" if self.member else str(self.file)

    @property
    def path(self) -> str:
        """Returns the path in lower case and without `.gz`, for telling what the file is."""
        return (f"{self.file.path}/{self.member}" if self.member else self.file.path).lower().removesuffix(".gz")

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def is_packed(self) -> bool:
        return bool(self.member) or self.file.read(0, 2) == _GZIP

    @contextmanager
    def open(self, advance: Advance = ignore_progress) -> Iterator[IO[bytes]]:
        """Opens the unpacked bytes, and calls `advance` with the size of each block of stored bytes that is read."""
        with ExitStack() as stack, self._unpacking():
            opened: Any = watched(stack.enter_context(self.file.open()), advance)
            if self.member:
                archive = stack.enter_context(zipfile.ZipFile(opened))
                self.check_unpacked_size(sum(member.file_size for member in archive.infolist()))
                opened = watched(stack.enter_context(archive.open(self.member)), ignore_progress)
            if opened.peek(2).startswith(_GZIP):
                unzipped = gzip.GzipFile(fileobj=opened)
                opened = watched(unzipped, lambda _: self.check_unpacked_size(unzipped.tell()))
            yield opened

    @contextmanager
    def _unpacking(self) -> Iterator[None]:
        try:
            yield
        except DAMAGED as error:
            raise InputError(f"{self} cannot be unpacked: {error}. Download or export it again.") from None

    def check_unpacked_size(self, unpacked_bytes: int, times: int = 1) -> None:
        """Raises an error if the file unpacks to more than so many `times` the limit for its stored size."""
        if unpacked_bytes <= times * limits.unpacked_bytes(0):
            return  # Any file may unpack to this much, so its size need not be looked up.
        most = times * limits.unpacked_bytes(self.file.size())
        if unpacked_bytes > most:
            raise InputError(
                f"{self} unpacks to more than {most:,} bytes, the limit for a file of its size. "
                "If it is real data, unpack it or save it as CSV, and give that."
            )

    def head(self, size: int) -> bytes:
        with self.open() as file:
            return file.read(size)

    def blocks(self, advance: Advance = ignore_progress) -> Iterator[bytes]:
        with self.open(advance) as file:
            yield from iter(lambda: file.read(storage.BLOCK_BYTES), b"")

    def digest(self, *more: object) -> str:
        """Returns a hash of the stored bytes, the member's name and any further values."""
        return hashlib.sha256(repr((self.file.digest(), self.member, more)).encode()).hexdigest()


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


def watched(file: Any, advance: Advance) -> io.BufferedReader:
    return io.BufferedReader(_Watched(file, advance), 2**16)


class _Watched(io.RawIOBase):
    """A file wrapper that reports the size of each read."""

    def __init__(self, file: Any, advance: Advance) -> None:
        self._file = file
        self._advance = advance

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._file.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        count = self._file.readinto(buffer)
        self._advance(count)
        return count
