"""Remembers the answers that went into an output, so that the next run describes only the products that changed.

The file is gzipped text. Its first line has the format and the settings, and each other a product's key and answer.
"""

import gzip
import hashlib
import json
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import IO, Any

import polars as pl

from workflows.errors import InputError
from workflows.files.streams import DAMAGED
from workflows.storage import Location
from workflows.terminal import note, warn

FORMAT = 1

_SAID_OF_A_PRODUCT = ("title", "attributes", "aspect", "user_category", "facts")


def product_keys(products: pl.DataFrame) -> list[bytes]:
    """Hashes all that a model is told of each product, which leaves out its id, its place and its old description."""
    return [_digest(product).encode() for product in products.select(_SAID_OF_A_PRODUCT).iter_rows()]


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:32]


class Memory:
    """The last run's answers, and those that are kept for the next. Both lie on disk, since there may be millions."""

    def __init__(self, earlier: sqlite3.Connection, kept: gzip.GzipFile) -> None:
        self._earlier = earlier
        self._kept = kept
        self.has_grown = False

    def recall(self, key: bytes) -> bytes | None:
        found = self._earlier.execute("SELECT answer FROM answers WHERE key = ?", [key]).fetchone()
        return found[0] if found else None

    def keep(self, key: bytes, answer: bytes) -> None:
        self._kept.write(b"%s %s\n" % (key, answer))

    def add(self, key: bytes, answer: bytes) -> None:
        """Puts a new answer beside the last run's."""
        self._earlier.execute("INSERT OR IGNORE INTO answers VALUES (?, ?)", [key, answer])
        self.has_grown = True

    def keep_all(self) -> None:
        """Keeps the last run's answers and the added ones. One that is kept twice is read once."""
        for key, answer in self._earlier.execute("SELECT key, answer FROM answers"):
            self.keep(key, answer)


@contextmanager
def memory_of(output: Location, storage: Location, settings: Any) -> Iterator[Memory]:
    """Opens an output's memory, which is empty unless the `settings` are the last run's.

    It is saved on success, and after a failure or an interruption if answers were added.
    """
    file = storage / "answers" / f"{_digest([output.filesystem.type_name, output.path])}.gz"
    header = {"format": FORMAT, "settings": _digest(settings)}
    # SQLite keeps a database without a name in a temporary file.
    with closing(sqlite3.connect("")) as earlier, tempfile.TemporaryFile() as scratch:
        earlier.execute("CREATE TABLE answers (key BLOB PRIMARY KEY, answer BLOB)")
        try:
            with earlier:
                earlier.executemany("INSERT OR IGNORE INTO answers VALUES (?, ?)", _stored(file, header))
        except (*DAMAGED, InputError, OSError, ValueError):
            note("The last run's answers cannot be read, so every text is written afresh.")

        with gzip.GzipFile(fileobj=scratch, mode="wb", compresslevel=1) as kept:
            kept.write(json.dumps(header).encode() + b"\n")
            memory = Memory(earlier, kept)
            try:
                yield memory
            except BaseException:
                if memory.has_grown:
                    memory.keep_all()
                    if _save(kept, scratch, file):
                        note("The texts written so far are kept, and the same command carries on from them.")
                raise
            _save(kept, scratch, file)


def _save(kept: gzip.GzipFile, scratch: IO[bytes], file: Location) -> bool:
    kept.close()
    scratch.seek(0)
    try:
        with file.create() as sink:
            shutil.copyfileobj(scratch, sink)
    except OSError as error:
        warn(f"The answers cannot be kept for a rerun: {error}. Set COPYDESK_STORAGE to a place that takes them.")
        return False
    return True


def _stored(file: Location, header: dict[str, Any]) -> Iterator[tuple[bytes, bytes]]:
    if not file.is_file():
        return
    with file.open() as packed, gzip.open(packed) as lines:
        if json.loads(lines.readline()) != header:
            note(
                "The model, knowledge, options or release differ from the last run's, so every text is written afresh."
            )
            return
        for line in lines:
            key, answer = line.rstrip(b"\n").split(b" ", 1)
            yield key, answer
