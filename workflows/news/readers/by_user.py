"""Brings each user's rows together to make impressions of them, and puts those back in the order of the input.

It takes two exchanges through storage, so that a task holds only one bucket of about `BUCKET_ROWS` rows.
"""

import math
import uuid
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import polars as pl

from workflows.files.chunks import Chunk, Dataset
from workflows.files.context import ReadContext
from workflows.files.exchange import ParquetSlice, gather, parse_slices, regroup, scatter, split
from workflows.files.validation import Fault
from workflows.storage import Location

BUCKET_ROWS = 1_000_000

# A join turns some users' rows of each table into their impressions, in groups that are numbered in input order.
Join = Callable[..., Iterable[tuple[int, pl.DataFrame]]]


@dataclass
class ByUser:
    """Tables that are split into buckets by user, in a scratch folder that is removed on exit."""

    context: ReadContext
    buckets: int
    scratch: Location
    tables: list[dict[int, list[ParquetSlice]]] = field(default_factory=list)

    @classmethod
    def for_rows(cls, context: ReadContext, rows: int) -> "ByUser":
        buckets = max(math.ceil(rows / BUCKET_ROWS), 1)
        return cls(context, buckets, scratch=context.staging / f"scratch-{uuid.uuid4().hex}")

    def __enter__(self) -> "ByUser":
        return self

    def __exit__(self, *_: object) -> None:
        self.scratch.remove()

    def add(self, source: Dataset, summarise: Callable[[pl.DataFrame], Any] = len) -> list[Any]:
        """Parses a table with a `user` column into the buckets, and returns what `summarise` makes of each chunk."""
        work = partial(_scatter_chunk, self.scratch / str(len(self.tables)), self.buckets, summarise)
        results = self.context.executor.map(work, source.chunks, "Reading")
        written, summaries = [], []
        for chunk, (slices, bad, summary) in zip(source.chunks, results, strict=True):
            self.context.rejects.add(bad, (source.digest, chunk.index))
            written.append(slices)
            summaries.append(summary)
        self.tables.append(regroup(written))
        return summaries

    def impressions(self, label: str, digest: str, join: Join) -> Dataset:
        """Joins each bucket's tables into a data set of impressions.

        The function `join` gets None in place of a table that has no row for a bucket's users.
        """
        items = [[table.get(bucket, []) for table in self.tables] for bucket in self.tables[0]]
        work = partial(_join_bucket, self.context.staging, join)
        groups = regroup(self.context.executor.map(work, items, "Joining")).values()
        chunks = [Chunk(index, tuple(slices), parse_slices) for index, slices in enumerate(groups)]
        return Dataset(label, digest, sum(part.rows for slices in groups for part in slices), chunks)


def _scatter_chunk(
    folder: Location, buckets: int, summarise: Callable[[pl.DataFrame], Any], chunk: Chunk
) -> tuple[dict[int, ParquetSlice], list[Fault], Any]:
    rows, bad = chunk.parse_rows()
    slices = scatter(folder, split(rows, pl.col("user").hash() % buckets))
    return slices, bad, summarise(rows)


def _join_bucket(folder: Location, join: Join, tables: Sequence[list[ParquetSlice]]) -> dict[int, ParquetSlice]:
    gathered = [gather(slices) if slices else None for slices in tables]
    return scatter(folder, join(*gathered))
