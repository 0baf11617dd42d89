"""Brings each user's rows together to make impressions of them, and puts those back in the order of the input.

It takes two exchanges through storage, so that no process ever holds the whole log.
"""

import math
import uuid
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import polars as pl

from workflows.files.chunks import Chunk, Source
from workflows.files.context import Intake
from workflows.files.exchange import Piece, gather, regroup, scatter, split
from workflows.files.text import staged_name
from workflows.files.validation import BadRow, Sieve
from workflows.storage import Location

BUCKET_ROWS = 1_000_000

# From some users' rows of each table to their impressions, in groups that are numbered in input order.
Join = Callable[..., Iterable[tuple[int, pl.DataFrame]]]


@dataclass
class ByUser:
    intake: Intake
    buckets: int
    scratch: Location
    tables: list[dict[int, list[Piece]]] = field(default_factory=list)

    @classmethod
    def for_rows(cls, intake: Intake, rows: int) -> "ByUser":
        return cls(intake, max(math.ceil(rows / BUCKET_ROWS), 1), intake.staging / f"scratch-{uuid.uuid4().hex}")

    def __enter__(self) -> "ByUser":
        return self

    def __exit__(self, *_: object) -> None:
        self.scratch.remove()

    def add(self, source: Source, summarise: Callable[[pl.DataFrame], Any] = len) -> list[Any]:
        """Parse a table that has a `user`, and give what `summarise` makes of each chunk."""
        work = partial(_scatter_chunk, self.scratch / str(len(self.tables)), self.buckets, summarise)
        written, summaries = [], []
        for chunk, (pieces, bad, summary) in zip(
            source.chunks, self.intake.map(work, source.chunks, "Reading"), strict=True
        ):
            self.intake.rejects.add(bad, (source.digest, chunk.index))
            written.append(pieces)
            summaries.append(summary)
        self.tables.append(regroup(written))
        return summaries

    def impressions(self, label: str, digest: str, join: Join) -> Source:
        """`join` gets None for a table that has no row for a bucket's users."""
        items = [(bucket, [table.get(bucket, []) for table in self.tables]) for bucket in self.tables[0]]
        work = partial(_join_bucket, staged_name(self.intake.staging, digest), join)
        groups = regroup(self.intake.map(work, items, "Joining")).values()
        chunks = [Chunk(index, tuple(pieces), _gathered) for index, pieces in enumerate(groups)]
        return Source(label, digest, sum(piece.rows for pieces in groups for piece in pieces), chunks)


def _scatter_chunk(
    folder: Location, buckets: int, summarise: Callable[[pl.DataFrame], Any], chunk: Chunk
) -> tuple[dict[int, Piece], list[BadRow], Any]:
    rows, bad = chunk.sift()
    return scatter(folder / str(chunk.index), split(rows, pl.col("user").hash() % buckets)), bad, summarise(rows)


def _join_bucket(folder: Location, join: Join, item: tuple[int, Sequence[list[Piece]]]) -> dict[int, Piece]:
    bucket, tables = item
    return scatter(folder / str(bucket), join(*(gather(pieces) if pieces else None for pieces in tables)))


def _gathered(_: Sieve, *pieces: Piece) -> pl.DataFrame:
    return gather(pieces)
