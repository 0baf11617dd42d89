"""Writes a user's catalogue back, with all its own rows and columns, and some more columns."""

from collections.abc import Iterable, Iterator, Sequence

from workflows.files.chunks import CHUNK_LINES, ROWS_PER_FILE
from workflows.files.columns import Nested, plain
from workflows.files.output import Row, write_table
from workflows.files.validation import RowValidator
from workflows.products.readers.discovery import Products
from workflows.storage import Location

TABLE_ENDINGS = (".csv", ".xlsx")

# Line-aligned files have no table of their own, so these parsed columns stand in for one.
_PARSED = ("title", "description", "aspect", "user_category")


def write_back(
    data: Products, output: Location, names: Sequence[str], added: Iterable[tuple[int, Row]], replace: bool = False
) -> int:
    """Writes the catalogue with the new columns `names`, and returns how many products got new cells.

    Each item of `added` is a product's `row` and its new cells, in the order of the input. A new column whose name is
    taken gets another name, unless it is to `replace` the old one.
    """
    own = list(dict.fromkeys(name for table in data.originals for name in _own_columns(table.header)) or _PARSED)
    if not replace:
        names = [_free(name, own) for name in names]
    header = list(dict.fromkeys([*own, *names]))
    pending = iter(added)
    count = 0

    def rows() -> Iterator[Row]:
        nonlocal count
        upcoming = next(pending, None)
        for row, cells in _originals(data):
            if upcoming and upcoming[0] == row:
                cells |= dict(zip(names, upcoming[1], strict=True))
                upcoming = next(pending, None)
                count += 1
            yield [cells.get(name) for name in header]

    write_table(output, header, rows())
    return count


def _originals(data: Products) -> Iterator[tuple[int, dict[str, str | None]]]:
    """Yields the number of each row of the input, and its cells by column name."""
    for number, table in enumerate(data.originals):
        names = _own_columns(table.header)
        columns = {f"column {at}": at for at in names.values()}
        for part in table.cut(columns, CHUNK_LINES).parts:
            for row, *cells in part.read(RowValidator()).select("row", *columns).rows():
                yield number * ROWS_PER_FILE + row, dict(zip(names, cells, strict=True))

    if not data.originals:
        for chunk in data.rows.chunks:
            for row, *cells in chunk.read().select("row", *_PARSED).rows():
                yield row, dict(zip(_PARSED, cells, strict=True))


def _own_columns(header: Sequence[str]) -> dict[str, int]:
    """Gives each column a name of its own. A repeated name gets its column's number, as often as it takes."""
    columns: dict[str, int] = {}
    for at, name in enumerate(header):
        if not isinstance(name, Nested):
            while name in columns or (name != header[at] and name in header):
                name = f"{name} {at + 1}"
            columns[name] = at
    return columns


def _free(name: str, taken: Sequence[str]) -> str:
    """Prefixes a name with `generated_` until it differs from all that are taken."""
    return _free(f"generated_{name}", taken) if plain(name) in map(plain, taken) else name
