"""Reads Parquet. Times and lists keep their types where a reader takes them so, and all else becomes text."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from workflows.errors import InputError
from workflows.files import limits
from workflows.files.chunks import ChunkedFile
from workflows.files.columns import Columns, Nested
from workflows.files.objects import Path, cell_text
from workflows.files.streams import Stream, staged_name
from workflows.files.validation import Place, RowValidator
from workflows.storage import Location

_BYTES_PER_VALUE = 8


@dataclass(frozen=True)
class RowGroup:
    """One row group of a staged Parquet file, which a worker can read by itself."""

    place: Place
    file: Location
    index: int
    first: int
    paths: dict[str, Path]  # This maps each role to its column, and to any fields within that.
    typed: Collection[str]

    def read(self, validator: RowValidator) -> pl.DataFrame:
        with self.file.open() as file:
            table = pq.ParquetFile(file).read_row_group(self.index)
        columns = {}
        for role, (name, *fields) in self.paths.items():
            columns[role] = _values(pc.struct_field(table[name], fields) if fields else table[name], role in self.typed)
        rows = pl.DataFrame(columns).with_columns(pl.col(pl.String).str.strip_chars())
        is_filled = [
            pl.col(name) != "" if rows[name].dtype == pl.String else pl.col(name).is_not_null() for name in columns
        ]
        return rows.with_columns(row=pl.int_range(pl.len()) + self.first).filter(pl.any_horizontal(is_filled))


def _values(column: pa.ChunkedArray, keeps_type: bool) -> pl.Series:
    if pa.types.is_map(column.type):
        return pl.Series([cell_text(pairs and dict(pairs)) for pairs in column.to_pylist()], dtype=pl.String)
    values = pl.Series(column)
    kind = values.dtype
    if keeps_type and kind in (pl.Datetime, pl.Date):
        return values
    if keeps_type and isinstance(kind, pl.List) and (kind.inner.is_integer() or kind.inner == pl.String):
        return values.cast(pl.List(pl.String)).list.drop_nulls()
    if kind.is_nested():
        return pl.Series([cell_text(value) for value in column.to_pylist()], dtype=pl.String)
    if kind.is_float():  # A column of integers with gaps is often saved as floats.
        return values.fill_nan(None).cast(pl.String).str.replace(r"^(\d{1,15})\.0$", "$1")
    return values.cast(pl.String, strict=False)


@dataclass(frozen=True)
class ParquetTable:
    """A Parquet file whose columns are known. Each field of a struct is a column too."""

    place: Place
    stream: Stream
    paths: Sequence[Path]
    staging: Location
    binary: Collection[int]  # These columns hold bytes, perhaps within a list or a struct.
    has_header = True

    @classmethod
    def open(cls, stream: Stream, staging: Location) -> "ParquetTable":
        with _opened(stream) as table:
            schema = table.schema_arrow
        paths: list[Path] = [(name,) for name in schema.names]
        paths += [(each.name, inner.name) for each in schema if pa.types.is_struct(each.type) for inner in each.type]
        binary = {at for at, kind in enumerate(schema.types) if "binary" in str(kind)}
        return cls(Place(str(stream), "row"), stream, paths, staging, binary)

    @property
    def header(self) -> Sequence[str]:
        return [path[0] if len(path) == 1 else Nested(".".join(path)) for path in self.paths]

    def cut(self, columns: Columns, chunk_lines: int, typed: Collection[str] = ()) -> ChunkedFile:
        """Copies the columns into row groups of a chunk's size, since a file's own may hold millions of rows."""
        paths = {role: self.paths[at] for role, at in columns.items()}
        digest = self.stream.digest(paths, chunk_lines)
        copy = staged_name(self.staging, digest)
        if not copy.is_file():
            self._copy(list(dict.fromkeys(path[0] for path in paths.values())), chunk_lines, copy)
        with copy.open() as file:
            metadata = pq.read_metadata(file)
        parts = []
        first = 0
        for index in range(metadata.num_row_groups):
            parts.append(RowGroup(self.place, copy, index, first, paths, typed))
            first += metadata.row_group(index).num_rows
        return ChunkedFile(self.place.file, digest, first, parts)

    def _copy(self, names: list[str], chunk_lines: int, copy: Location) -> None:
        with copy.create() as sink, _opened(self.stream) as table:
            self._check_decoded_size(table.metadata, names)
            with pq.ParquetWriter(sink, pa.schema(map(table.schema_arrow.field, names)), compression="zstd") as writer:
                for batch in table.iter_batches(chunk_lines, columns=names, use_threads=False):
                    batch.validate(full=True)
                    writer.write_batch(batch.select(names))

    def _check_decoded_size(self, metadata: Any, names: list[str]) -> None:
        """Measures the columns before any is decoded, since a value that repeats is stored only once."""
        groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
        self.stream.check_unpacked_size(sum(group.total_byte_size for group in groups))
        size = 0
        for index, group in enumerate(groups):
            for chunk in map(group.column, range(group.num_columns)):
                path = chunk.path_in_schema
                if not any(f"{path}.".startswith(f"{name}.") for name in names):
                    continue
                size += chunk.num_values * _BYTES_PER_VALUE
                self.stream.check_unpacked_size(size, limits.DECODED)
                if chunk.physical_type == "BYTE_ARRAY" and not any("DELTA" in each for each in chunk.encodings):
                    with _opened(self.stream, metadata=metadata, read_dictionary=[path]) as table:
                        values = table.read_row_group(index, [path], use_threads=False).column(0)
                    size += sum(map(_text_bytes, values.chunks))
                    self.stream.check_unpacked_size(size, limits.DECODED)


def _text_bytes(values: pa.Array) -> int:
    """Returns the length of all the texts in a dictionary-encoded array, which may be within lists or a struct."""
    if pa.types.is_dictionary(values.type):
        return pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0
    if pa.types.is_struct(values.type):
        return sum(map(_text_bytes, values.flatten()))
    return _text_bytes(values.values) if pa.types.is_nested(values.type) else values.nbytes


@contextmanager
def _opened(stream: Stream, **options: Any) -> Iterator[pq.ParquetFile]:
    """Opens a user's file. Read it without threads: one that frees Python's buffers at exit aborts the process."""
    with stream.open() as file:
        try:
            yield pq.ParquetFile(file, buffer_size=2**20, pre_buffer=False, **options)
        except (pa.ArrowException, OSError, ValueError, KeyError) as error:
            raise InputError(f"{stream} is not a whole Parquet file: {str(error).strip()} Export it again.") from None
