"""Writes a user's catalogue back, with all its own rows and columns, and some more columns."""

from collections.abc import Iterable, Iterator, Sequence

from workflows.files.chunks import CHUNK_LINES, ROWS_PER_FILE
from workflows.files.columns import plain
from workflows.files.output import Row, write_table
from workflows.files.validation import RowValidator
from workflows.products.readers.discovery import Products
from workflows.storage import Location

TABLE_ENDINGS = (".csv", ".xlsx")

_PARSED = ("title", "description", "aspect", "user_category")  # of line-aligned files, which are no table


def write_back(
    data: Products, output: Location, names: Sequence[str], added: Iterable[tuple[int, Row]], replace: bool = False
) -> int:
    """`added` has a product's `row` and its new cells, in order. Gives their number.

    A column whose name is taken gets another, unless it is to `replace` that one.
    """
    own = list(dict.fromkeys(name for table in data.originals for name in _distinct(table.header)) or _PARSED)
    if not replace:
        names = [_free(name, own) for name in names]
    header, pending, count = list(dict.fromkeys([*own, *names])), iter(added), 0

    def rows() -> Iterator[Row]:
        nonlocal count
        upcoming = next(pending, None)
        for row, cells in _originals(data):
            if upcoming and upcoming[0] == row:
                cells |= dict(zip(names, upcoming[1], strict=True))
                upcoming, count = next(pending, None), count + 1
            yield [cells.get(name) for name in header]

    write_table(output, header, rows())
    return count


def _originals(data: Products) -> Iterator[tuple[int, dict[str, str | None]]]:
    for number, table in enumerate(data.originals):
        names = _distinct(table.header)
        for part in table.cut({f"column {at}": at for at in range(len(names))}, CHUNK_LINES).parts:
            for row, *cells in (
                part.read(RowValidator()).select("row", *(f"column {at}" for at in range(len(names)))).rows()
            ):
                yield number * ROWS_PER_FILE + row, dict(zip(names, cells, strict=True))
    for chunk in () if data.originals else data.rows.chunks:
        for row, *cells in chunk.read().select("row", *_PARSED).rows():
            yield row, dict(zip(_PARSED, cells, strict=True))


def _distinct(header: Sequence[str]) -> list[str]:
    return [f"{name} {at + 1}" if name in header[:at] else name for at, name in enumerate(header)]


def _free(name: str, taken: Sequence[str]) -> str:
    return _free(f"generated_{name}", taken) if plain(name) in map(plain, taken) else name
