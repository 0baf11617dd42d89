"""A folder of prepared data. Its name is a digest of all that went in, so it is reused until that changes."""

import hashlib
import json
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow.parquet as pq

from modeling.bundle import ENCODER
from modeling.rows import Rows
from serve.registry.links import link_identical
from workflows.files.chunks import Chunk
from workflows.stages.data import Data
from workflows.stages.shards import Shards, write_shard, write_table
from workflows.storage import Location
from workflows.terminal import note, warn

# This goes into the folder's name. Raise it whenever the same input would be prepared differently.
FORMAT = 3
SPLITS = ("train", "valid")

_SUMMARY = "summary.json"


@dataclass
class Written:
    """A tally of what was written for some chunks: the rows in each file of each split, and other counts."""

    train: dict[str, int] = field(default_factory=dict)
    valid: dict[str, int] = field(default_factory=dict)
    counts: Counter = field(default_factory=Counter)

    def add(self, other: "Written") -> None:
        self.train |= other.train
        self.valid |= other.valid
        self.counts += other.counts


@dataclass(frozen=True)
class Summary:
    """The record of a complete prepared folder, which is stored as its summary.json."""

    train: dict[str, int]
    valid: dict[str, int]
    fingerprints: dict[str, str]
    warnings: list[str]
    settled: dict[str, Any] = field(default_factory=dict)  # These settings were left for the data to decide.
    rows: int = 0  # These were read from the training data. Format 2 did not record them.
    format: int = FORMAT


@dataclass(frozen=True)
class SplitChunk:
    """A chunk of the training data, or of validation data that was given apart."""

    chunk: Chunk
    is_valid: bool

    @staticmethod
    def all_of(train: Data, valid: Data | None) -> list["SplitChunk"]:
        chunks = [SplitChunk(chunk, is_valid=False) for chunk in train.rows.chunks]
        if valid:
            chunks += [SplitChunk(chunk, is_valid=True) for chunk in valid.rows.chunks]
        return chunks


@dataclass(frozen=True)
class PreparedFolder:
    """The layout of a folder of prepared data, which may still be being written."""

    location: Location

    @property
    def model_files(self) -> Location:
        """Returns the folder that a bundle takes over as it is: the tokenizer or encoder, and catalogue or labels."""
        return self.location / "model"

    @property
    def training_files(self) -> Location:
        """Returns the folder of the files that only training needs."""
        return self.location / "training"

    def write(self, split_chunk: SplitChunk, train: Rows, valid: Rows, valid_as_read: pl.DataFrame) -> Written:
        name = _file_name(split_chunk.chunk.index)
        written = Written()
        if len(train):
            write_shard(self.location / "train" / name, train)
            written.train[name] = len(train)
        if len(valid):
            write_shard(self.location / "valid" / name, valid)
            written.valid[self.write_as_read(split_chunk.chunk.index, valid_as_read)] = len(valid)
        return written

    def write_as_read(self, index: int, valid: pl.DataFrame) -> str:
        """Writes one chunk's validation rows as they were read, and returns the file's name."""
        write_table(self.location / "valid_as_read" / _file_name(index), valid.to_arrow())
        return _file_name(index)


def _file_name(index: int) -> str:
    return f"{index:06}.parquet"


@dataclass(frozen=True)
class Prepared:
    """Prepared data that is complete and ready to train on."""

    folder: PreparedFolder
    summary: Summary
    # These are the settings that this run's data and hardware decided, by key. They are not stored with the shards.
    decided: dict[str, Any] = field(default_factory=dict)

    @property
    def key(self) -> str:
        return self.folder.location.name

    @property
    def train(self) -> Shards:
        return Shards(self.folder.location / "train", self.summary.train)

    @property
    def valid(self) -> Shards:
        return Shards(self.folder.location / "valid", self.summary.valid)

    def valid_as_read(self) -> Iterator[pl.DataFrame]:
        """Yields the validation rows as they were read from the files, for a predictor to be scored on."""
        for name in self.summary.valid:
            with (self.folder.location / "valid_as_read" / name).open() as file:
                yield pl.DataFrame(pq.read_table(file))


def prepare_once(storage: Location, inputs: dict[str, Any], prepare: Callable[[PreparedFolder], Summary]) -> Prepared:
    """Returns the prepared data for these inputs, and calls `prepare` only if the storage lacks it."""
    key = hashlib.sha256(json.dumps([FORMAT, inputs], sort_keys=True).encode()).hexdigest()[:20]
    if prepared := find_prepared(storage, key):
        note("Reusing prepared data.")
    else:
        note("Preparing data.")
        folder = PreparedFolder(storage / "prepared" / key)
        prepared = Prepared(folder, prepare(folder))
        if storage.is_local:
            encoders = Path(folder.location.parent.path).glob(f"*/{folder.model_files.name}/{ENCODER}")
            link_identical(Path(folder.model_files.path, ENCODER), list(encoders))
        # The summary is written last, so that its presence means that the folder is complete.
        (folder.location / _SUMMARY).write(json.dumps(asdict(prepared.summary), indent=1).encode())
    for warning in prepared.summary.warnings:
        warn(warning)
    return prepared


def find_prepared(storage: Location, key: str) -> Prepared | None:
    folder = PreparedFolder(storage / "prepared" / key)
    summary = folder.location / _SUMMARY
    return Prepared(folder, Summary(**{"format": 2, **json.loads(summary.read())})) if summary.is_file() else None


@contextmanager
def writing(target: Location) -> Iterator[Path]:
    """Gives a scratch folder whose files are uploaded to `target` when the block ends."""
    with tempfile.TemporaryDirectory() as scratch:
        yield Path(scratch)
        target.upload(Path(scratch))


@contextmanager
def local_copy(source: Location) -> Iterator[Path]:
    """Gives a copy of a stored file or folder on this machine, until the block ends."""
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch) / source.name
        source.download(copy)
        yield copy
