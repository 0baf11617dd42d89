"""The first pass: checks every row, and brings back counts, a fingerprint and a bounded sample."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import polars as pl

from workflows.cluster.mapping import map_in_ray
from workflows.errors import InputError
from workflows.readers.lines import Chunk, Source

SAMPLE_ROWS = 60_000

# Checks a chunk's rows. Gives the columns worth sampling, and counts of whatever else it looks for.
Inspect = Callable[[pl.DataFrame, str], tuple[pl.DataFrame, Counter]]


@dataclass
class Survey:
    rows: int = 0
    hash_sum: int = 0
    samples: list[pl.DataFrame] = field(default_factory=list)
    counts: Counter = field(default_factory=Counter)

    @property
    def sample(self) -> pl.DataFrame:
        return pl.concat(self.samples)

    def fingerprint(self, *more: pl.DataFrame) -> str:
        return f"{(self.hash_sum + sum(map(hash_rows, more))) % 2**128:032x}"


def survey(sources: Sequence[Source], inspect: Inspect) -> list[Survey]:
    surveys = [Survey() for _ in sources]
    owners = [at for at, source in enumerate(sources) for _ in source.chunks]
    chunks = [(chunk, source.label, 1 + source.lines // SAMPLE_ROWS) for source in sources for chunk in source.chunks]
    for part, at in zip(map_in_ray(partial(_survey_chunk, inspect), chunks, "Checking"), owners, strict=True):
        surveys[at].rows += part.rows
        surveys[at].hash_sum += part.hash_sum
        surveys[at].samples += part.samples
        surveys[at].counts += part.counts
    for source, found in zip(sources, surveys, strict=True):
        if not found.rows:
            raise InputError(f"{source.label} has only blank lines. Give a file that holds data.")
    return surveys


def _survey_chunk(inspect: Inspect, item: tuple[Chunk, str, int]) -> Survey:
    chunk, label, stride = item
    rows = chunk.read()
    worth_sampling, counts = inspect(rows, label)
    return Survey(len(rows), hash_rows(rows.drop("row")), [worth_sampling.gather_every(stride)], counts)


def hash_rows(rows: pl.DataFrame) -> int:
    """A sum of hashes of parsed values, so that neither chunking nor the way a file was saved matters."""
    columns = [
        pl.col(name).cast(pl.List(pl.String)).list.join("\x1e") if kind == pl.List else pl.col(name).cast(pl.String)
        for name, kind in rows.schema.items()
    ]
    texts = rows.select(pl.concat_str([column.fill_null("") for column in columns], separator="\x1f").cast(pl.Binary))
    return sum(int.from_bytes(hashlib.blake2b(text, digest_size=16).digest()) for text in texts.to_series().to_list())
