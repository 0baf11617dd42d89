"""Reads and writes files and folders, on this machine or at any URI that pyarrow opens."""

from __future__ import annotations

import hashlib
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import pyarrow as pa
from pyarrow import fs

from workflows.errors import InputError

BLOCK_BYTES = 4 * 2**20  # This must not exceed the longest line that may be read.


@dataclass(frozen=True)
class Location:
    """A file or folder on one of pyarrow's file systems. It need not exist yet."""

    filesystem: fs.FileSystem = field(hash=False)
    path: str
    label: str  # This is the location as the user wrote it, without credentials.

    @classmethod
    def parse(cls, text: str | Path) -> Location:
        text = str(text)
        if "://" not in text:
            absolute = os.path.normpath(Path(text).expanduser().absolute())
            return cls(fs.LocalFileSystem(), absolute, label=text.rstrip("/") or "/")

        label = re.sub(r"//.*@", "//", text).partition("?")[0].rstrip("/")
        try:
            filesystem, path = fs.FileSystem.from_uri(text)
        except (pa.ArrowException, OSError) as error:
            reason = str(error).replace(text, label)
            raise InputError(f"Cannot open {label}: {reason}. Check the address and your credentials.") from None
        return cls(filesystem, path.rstrip("/"), label)

    def __str__(self) -> str:
        return self.label

    def __truediv__(self, name: str) -> Location:
        return replace(self, path=f"{self.path}/{name}", label=f"{self.label}/{name}")

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def parent(self) -> Location:
        return replace(self, path=self.path.rpartition("/")[0], label=self.label.rpartition("/")[0] or ".")

    @property
    def is_local(self) -> bool:
        return isinstance(self.filesystem, fs.LocalFileSystem)

    def is_file(self) -> bool:
        return self._info().type == fs.FileType.File

    def is_folder(self) -> bool:
        return self._info().type == fs.FileType.Directory

    def size(self) -> int:
        return self._info().size

    def _info(self) -> fs.FileInfo:
        with self._reading():
            return self.filesystem.get_file_info(self.path)

    def children(self) -> list[Location]:
        found = self.filesystem.get_file_info(fs.FileSelector(self.path, allow_not_found=True))
        return [self / name for name in sorted(info.base_name for info in found)]

    def last_change(self) -> float:
        """Returns when the file, or any file in the folder, was last written."""
        found = self.filesystem.get_file_info(fs.FileSelector(self.path, recursive=True)) if self.is_folder() else []
        files = [info for info in found if info.is_file] or [self._info()]
        return max(info.mtime_ns or 0 for info in files) / 10**9

    def open(self) -> pa.NativeFile:
        with self._reading():
            return self.filesystem.open_input_file(self.path)

    def read(self, start: int = 0, end: int | None = None) -> bytes:
        with self.open() as file, self._reading():
            return file.read_at((file.size() if end is None else end) - start, start)

    def blocks(self) -> Iterator[bytes]:
        with self.open() as file, self._reading():
            yield from iter(lambda: file.read(BLOCK_BYTES), b"")

    def digest(self) -> str:
        digest = hashlib.sha256()
        for block in self.blocks():
            digest.update(block)
        return digest.hexdigest()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise InputError(f"{self} does not exist. Check the path.") from None
        except OSError as error:
            raise InputError(f"Cannot read {self}: {error}. Check the path and your permissions.") from None

    @contextmanager
    def create(self) -> Iterator[pa.NativeFile]:
        """Opens the file for writing, so that it appears whole or not at all."""
        if self.is_local:
            self.filesystem.create_dir(self.parent.path)
        draft = f"{self.parent.path}/.{self.name}.{uuid.uuid4().hex[:8]}.part"
        try:
            with self.filesystem.open_output_stream(draft, compression=None, buffer_size=2**16) as file:
                yield file
            self.filesystem.move(draft, self.path)
        except BaseException:
            with suppress(OSError):
                self.filesystem.delete_file(draft)
            raise

    def write(self, content: bytes) -> None:
        with self.create() as file:
            file.write(content)

    def download(self, target: Path) -> None:
        if self.is_folder():
            target.mkdir(parents=True, exist_ok=True)
            for child in self.children():
                if not child.name.startswith("."):  # A hidden file may be another run's unfinished write.
                    child.download(target / child.name)
        else:
            with target.open("wb") as file:
                file.writelines(self.blocks())

    def upload(self, folder: Path) -> None:
        for path in folder.iterdir():
            if path.is_dir():
                (self / path.name).upload(path)
            else:
                (self / path.name).write(path.read_bytes())

    def remove(self) -> None:
        if self.is_folder():
            self.filesystem.delete_dir(self.path)
        elif self.is_file():
            self.filesystem.delete_file(self.path)
