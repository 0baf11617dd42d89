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

from modeling.rows import Rows
from workflows.files.chunks import Chunk
from workflows.stages.data import Data
from workflows.stages.shards import Shards, write_shard, write_table
from workflows.storage import Location
from workflows.terminal import note, warn

# Part of the folder's name. Raise it whenever the same input would be prepared differently.
FORMAT = 2
SPLITS = ("train", "valid")

_SUMMARY = "summary.json"


@dataclass
class Written:
    """What has been written for some chunks: rows for each file of each split, and counts of note."""

    train: dict[str, int] = field(default_factory=dict)
    valid: dict[str, int] = field(default_factory=dict)
    counts: Counter = field(default_factory=Counter)

    def add(self, other: "Written") -> None:
        self.train |= other.train
        self.valid |= other.valid
        self.counts += other.counts


@dataclass(frozen=True)
class Summary:
    train: dict[str, int]
    valid: dict[str, int]
    fingerprints: dict[str, str]
    warnings: list[str]
    settled: dict[str, Any] = field(default_factory=dict)  # settings that were left for the data to decide


@dataclass(frozen=True)
class SplitChunk:
    """A chunk of the training data, or of validation data that was given apart."""

    chunk: Chunk
    is_valid: bool

    @staticmethod
    def all_of(train: Data, valid: Data | None) -> list["SplitChunk"]:
        return [SplitChunk(chunk, False) for chunk in train.rows.chunks] + [
            SplitChunk(chunk, True) for chunk in (valid.rows.chunks if valid else [])
        ]


@dataclass(frozen=True)
class PreparedFolder:
    location: Location

    @property
    def model_files(self) -> Location:
        """What the bundle takes over as it is: the tokenizer or the encoder, and the catalogue or the labels."""
        return self.location / "model"

    @property
    def training_files(self) -> Location:
        """What only training needs."""
        return self.location / "training"

    def write(self, split_chunk: SplitChunk, train: Rows, valid: Rows, valid_as_read: pl.DataFrame) -> Written:
        name, written = f"{split_chunk.chunk.index:06}.parquet", Written()
        if len(train):
            write_shard(self.location / "train" / name, train)
            written.train[name] = len(train)
        if len(valid):
            write_shard(self.location / "valid" / name, valid)
            write_table(self.location / "valid_as_read" / name, valid_as_read.to_arrow())
            written.valid[name] = len(valid)
        return written


@dataclass(frozen=True)
class Prepared:
    folder: PreparedFolder
    summary: Summary
    # The settings that this run's data and hardware decided, by key. They are not stored with the shards.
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
        """The validation rows as a reader gave them, for the predictor to be scored on."""
        for name in self.summary.valid:
            with (self.folder.location / "valid_as_read" / name).open() as file:
                yield pl.DataFrame(pq.read_table(file))


def prepare_once(storage: Location, inputs: dict[str, Any], prepare: Callable[[PreparedFolder], Summary]) -> Prepared:
    key = hashlib.sha256(json.dumps([FORMAT, inputs], sort_keys=True).encode()).hexdigest()[:20]
    if prepared := find_prepared(storage, key):
        note("Reusing prepared data.")
    else:
        note("Preparing data.")
        folder = PreparedFolder(storage / "prepared" / key)
        prepared = Prepared(folder, prepare(folder))
        # Written last, so that it means "complete".
        (folder.location / _SUMMARY).write(json.dumps(asdict(prepared.summary), indent=1).encode())
    for warning in prepared.summary.warnings:
        warn(warning)
    return prepared


def find_prepared(storage: Location, key: str) -> Prepared | None:
    folder = PreparedFolder(storage / "prepared" / key)
    summary = folder.location / _SUMMARY
    return Prepared(folder, Summary(**json.loads(summary.read()))) if summary.is_file() else None


@contextmanager
def writing(target: Location) -> Iterator[Path]:
    """A scratch folder whose files end up in `target`."""
    with tempfile.TemporaryDirectory() as scratch:
        yield Path(scratch)
        target.upload(Path(scratch))


@contextmanager
def local_copy(source: Location) -> Iterator[Path]:
    """Gives a copy of a stored file or folder on this machine, until the block ends."""
    with tempfile.TemporaryDirectory() as scratch:
        source.download(copy := Path(scratch) / source.name)
        yield copy
