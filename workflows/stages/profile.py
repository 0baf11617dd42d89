"""Profiles data in a first pass: parses every row, and collects bad rows, counts, a fingerprint and a sample."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from workflows.files.chunks import Chunk
from workflows.files.executor import Executor
from workflows.files.validation import Fault, RejectedRows
from workflows.stages.data import Data
from workflows.stages.findings import Finding

SAMPLE_ROWS = 60_000


@dataclass
class DataProfile:
    """The counts, hashes and bounded sample of one chunk, or of many chunks added together."""

    samples: list[pl.DataFrame] = field(default_factory=list)
    counts: Counter = field(default_factory=Counter)
    # These are hashes by name, so 8 bytes a row are enough to find what comes twice.
    keys: list[dict[str, np.ndarray]] = field(default_factory=list)
    extremes: list[Any] = field(default_factory=list)
    rows: int = 0
    hash_sum: int = 0

    def add(self, other: "DataProfile") -> None:
        for name, value in vars(other).items():
            setattr(self, name, getattr(self, name) + value)

    @property
    def sample(self) -> pl.DataFrame:
        return pl.concat(self.samples)

    def hashes(self, name: str) -> np.ndarray:
        return np.sort(self.in_order(name))

    def in_order(self, name: str) -> np.ndarray:
        return np.concatenate([keys[name] for keys in self.keys])

    def repeats(self, name: str) -> int:
        """Counts the keys of this name that repeat an earlier one."""
        return int((np.diff(self.hashes(name)) == 0).sum())

    def shared_with(self, other: "DataProfile", name: str) -> int:
        """Counts the keys of this name that the other profile has too."""
        return int(np.isin(self.hashes(name), other.hashes(name)).sum())

    def fingerprint(self, data: Data) -> str:
        return f"{(self.hash_sum + sum(map(hash_rows, data.side_tables))) % 2**128:032x}"


# Such a function takes a chunk's rows and the number of their data set, and fills a profile's first four fields.
Inspect = Callable[[pl.DataFrame, int], DataProfile]


def profile_data(
    sets: Sequence[Data], inspect: Inspect, rejects: RejectedRows, executor: Executor
) -> list[DataProfile]:
    """Returns a profile of each data set, and adds their bad rows to `rejects`."""
    profiles = [DataProfile() for _ in sets]
    items: list[tuple[Chunk, int, int]] = []
    for at, data in enumerate(sets):
        stride = 1 + data.rows.lines // SAMPLE_ROWS
        items += [(chunk, at, stride) for chunk in data.rows.chunks]

    results = executor.map(partial(_profile_chunk, inspect), items, "Checking")
    for (chunk, at, _), (part, bad) in zip(items, results, strict=True):
        profiles[at].add(part)
        rejects.add(bad, (sets[at].rows.digest, chunk.index))
    return profiles


def _profile_chunk(inspect: Inspect, item: tuple[Chunk, int, int]) -> tuple[DataProfile, list[Fault]]:
    chunk, owner, stride = item
    rows, bad = chunk.parse_rows()
    found = inspect(rows, owner)
    found.samples = [sample.gather_every(stride) for sample in found.samples]
    found.rows = len(rows)
    found.hash_sum = hash_rows(rows.drop("row", "origin", strict=False))
    return found, bad


def empty_sets(sets: Sequence[Data], profiles: Sequence[DataProfile]) -> list[Finding]:
    """Returns a failure for each data set that has no usable rows."""
    return [
        Finding("rows", "fail", f"{data.rows.label} has no rows that can be used. Give a file that holds data.")
        for data, found in zip(sets, profiles, strict=True)
        if not found.rows
    ]


def hashes_of(rows: pl.DataFrame) -> np.ndarray:
    """Hashes each row, for use within one run. Unlike a fingerprint, a hash may change with polars' version."""
    return rows.hash_rows().to_numpy()


def hash_rows(rows: pl.DataFrame) -> int:
    """Sums the hashes of the rows' parsed values, so that neither chunking nor the way a file was saved matters."""
    columns = [
        pl.col(name).cast(pl.List(pl.String)).list.join("\x1e") if kind == pl.List else pl.col(name).cast(pl.String)
        for name, kind in rows.schema.items()
    ]
    texts = rows.select(pl.concat_str([column.fill_null("") for column in columns], separator="\x1f").cast(pl.Binary))
    return sum(int.from_bytes(hashlib.blake2b(text, digest_size=16).digest()) for text in texts.to_series().to_list())
