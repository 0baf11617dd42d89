"""Reads Parquet. Its columns become text like any other table's, so that every reader parses one kind of cell."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from workflows.errors import InputError
from workflows.files.chunks import ChunkedFile
from workflows.files.columns import Columns
from workflows.files.objects import cell_text
from workflows.files.streams import Stream
from workflows.files.text import staged_name
from workflows.files.validation import Place, RowValidator
from workflows.storage import Location


@dataclass(frozen=True)
class RowGroup:
    """One row group of a staged Parquet file, which a worker can read by itself."""

    place: Place
    file: Location
    index: int
    first: int
    names: dict[str, str]  # This maps each role to its column's name.

    def read(self, validator: RowValidator) -> pl.DataFrame:
        with self.file.open() as file:
            table = pq.ParquetFile(file).read_row_group(self.index)
        texts = pl.DataFrame({role: _as_text(table[name]) for role, name in self.names.items()})
        rows = texts.with_columns(pl.all().str.strip_chars(), row=pl.int_range(pl.len()) + self.first)
        return rows.filter(pl.any_horizontal(pl.exclude("row") != ""))


def _as_text(column: pa.ChunkedArray) -> pl.Series:
    kind = column.type
    if pa.types.is_map(kind):
        return pl.Series([cell_text(pairs and dict(pairs)) for pairs in column.to_pylist()], dtype=pl.String)
    values = pl.Series(column)
    if isinstance(values.dtype, pl.List) and values.dtype.inner.is_integer():
        return values.cast(pl.List(pl.String)).list.join(" ")
    if values.dtype.is_nested():
        return pl.Series([cell_text(value) for value in column.to_pylist()], dtype=pl.String)
    if values.dtype.is_float():  # A column of integers with gaps is often saved as floats.
        return values.fill_nan(None).cast(pl.String).str.replace(r"^(\d{1,15})\.0$", "$1")
    return values.cast(pl.String, strict=False)


@dataclass(frozen=True)
class ParquetTable:
    """A Parquet file whose column names are known."""

    place: Place
    stream: Stream
    header: Sequence[str]
    staging: Location
    binary: Collection[int]  # These columns hold bytes, perhaps within a list or a struct.

    @classmethod
    def open(cls, stream: Stream, staging: Location) -> "ParquetTable":
        with _opened(stream) as table:
            schema = table.schema_arrow
        binary = {at for at, kind in enumerate(schema.types) if "binary" in str(kind)}
        return cls(Place(str(stream), "row"), stream, schema.names, staging, binary)

    def cut(self, columns: Columns, chunk_lines: int) -> ChunkedFile:
        """Copies the columns into row groups of a chunk's size, since a file's own may hold millions of rows."""
        names = {role: self.header[at] for role, at in columns.items()}
        digest = self.stream.digest(names, chunk_lines)
        copy = staged_name(self.staging, digest)
        if not copy.is_file():
            self._copy(list(dict.fromkeys(names.values())), chunk_lines, copy)
        with copy.open() as file:
            metadata = pq.read_metadata(file)
        sizes = [metadata.row_group(index).num_rows for index in range(metadata.num_row_groups)]
        parts = []
        first = 0
        for index, size in enumerate(sizes):
            parts.append(RowGroup(self.place, copy, index, first, names))
            first += size
        return ChunkedFile(self.place.file, digest, sum(sizes), parts)

    def _copy(self, names: list[str], chunk_lines: int, copy: Location) -> None:
        with copy.create() as sink, _opened(self.stream) as table:
            groups = map(table.metadata.row_group, range(table.num_row_groups))
            self.stream.require_modest(sum(group.total_byte_size for group in groups))
            with pq.ParquetWriter(sink, pa.schema(map(table.schema_arrow.field, names)), compression="zstd") as writer:
                for batch in table.iter_batches(chunk_lines, columns=names):
                    batch.validate(full=True)
                    writer.write_batch(batch.select(names))


@contextmanager
def _opened(stream: Stream) -> Iterator[pq.ParquetFile]:
    with stream.open() as file:
        try:
            yield pq.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
        except (pa.ArrowException, OSError, ValueError, KeyError) as error:
            raise InputError(f"{stream} is not a whole Parquet file: {str(error).strip()} Export it again.") from None
