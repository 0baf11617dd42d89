"""Stores rows of numbers as Parquet files, whose row groups are the blocks that training shuffles."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import pyarrow as pa
import pyarrow.parquet as pq

from modeling.rows import Ragged, Rows
from workflows.storage import Location

BLOCK_ROWS = 2048


def write_shard(file: Location, rows: Rows) -> None:
    lists = {
        name: pa.LargeListArray.from_arrays(column.offsets, column.values.astype("int32"))
        for name, column in rows.lists.items()
    }
    write_table(file, pa.table({**rows.numbers, **lists}))


def write_table(file: Location, table: pa.Table) -> None:
    with file.create() as sink:
        pq.write_table(table, sink, row_group_size=BLOCK_ROWS, compression="zstd")


@dataclass(frozen=True)
class Shards:
    """The Parquet files of one split, which are read block by block."""

    folder: Location
    rows: dict[str, int]  # This is the number of rows in each file, by its name.

    @cached_property
    def _blocks(self) -> list[tuple[str, int, int]]:
        """Lists each block as its file's name, its row group in that file and its number of rows."""
        return [
            (name, start // BLOCK_ROWS, min(BLOCK_ROWS, rows - start))
            for name, rows in self.rows.items()
            for start in range(0, rows, BLOCK_ROWS)
        ]

    @cached_property
    def sizes(self) -> list[int]:
        return [size for _, _, size in self._blocks]

    def read(self, blocks: Sequence[int]) -> Rows:
        tables = []
        for name, chosen in groupby((self._blocks[block] for block in blocks), key=lambda block: block[0]):
            with (self.folder / name).open() as file:
                tables.append(pq.ParquetFile(file).read_row_groups([group for _, group, _ in chosen]))

        table = pa.concat_tables(tables)
        columns = {name: table[name].combine_chunks() for name in table.column_names}
        return Rows(
            {name: column.to_numpy() for name, column in columns.items() if pa.types.is_integer(column.type)},
            {name: ragged(column) for name, column in columns.items() if pa.types.is_large_list(column.type)},
        )


def ragged(lists: pa.LargeListArray) -> Ragged:
    return Ragged.from_lengths(lists.flatten().to_numpy(), lists.value_lengths().to_numpy())
