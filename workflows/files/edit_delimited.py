"""Copies a CSV or TSV file with some cells replaced. Every other byte stays, whatever the quoting and line ends."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain

from workflows.errors import RunError
from workflows.files.delimited import DelimitedTable, Layout
from workflows.files.records import Record, records
from workflows.files.text import UNREADABLE
from workflows.storage import Location

Edit = tuple[int, Mapping[int, str]]  # This is a row's number, and its new cells by their positions. Both start at 0.

_QUOTED_FIELDS = (' *"(?:[^"]|"")*+" *', r' *"(?:\\.|[^"]|"")*+" *')  # Some programs put a backslash before a quote.


def edit_delimited(table: DelimitedTable, edits: Iterable[Edit], output: Location, for_excel: bool) -> None:
    """Writes the edited copy in UTF-8. The edits come in the order of their rows, and no new cell has a line break.

    A file that was in another encoding gets a byte order mark only if it is `for_excel`, which needs one.
    """
    pending = iter(edits)
    upcoming = next(pending, None)
    row = 0
    with output.create() as sink, io.TextIOWrapper(table.file.open(), "utf-8", "surrogateescape", "\n") as lines:
        first = lines.readline()
        if for_excel if table.is_recoded else first.startswith("\ufeff"):
            sink.write(codecs.BOM_UTF8)
        for text, cells in _records(chain([first.removeprefix("\ufeff")], lines), table.layout):
            edited = text.replace(UNREADABLE, "\ufffd") if table.is_recoded else text
            if upcoming and upcoming[0] == row and cells:
                edited = _edited(text, cells, upcoming[1], table.layout)
                upcoming = next(pending, None)
            sink.write(edited.encode(errors="surrogateescape"))
            row += text.count("\n")
        if upcoming:
            raise RunError(f"{table.place.file} has changed since it was read. Run the command again.")


def _records(lines: Iterable[str], layout: Layout) -> Iterator[Record]:
    if layout.quoting:
        return records(lines, layout.delimiter)
    return ((line, line.split(layout.delimiter)) for line in lines)


def _edited(text: str, cells: list[str], changes: Mapping[int, str], layout: Layout) -> str:
    """Replaces some cells of one record, and leaves the others as they were written."""
    delimiter = layout.delimiter
    body = text.rstrip("\r\n\x1a")
    patterns = (f"({quoted}|[^{delimiter}]*)[{delimiter}]" for quoted in _QUOTED_FIELDS)
    splits = (re.findall(each, body + delimiter) for each in patterns) if layout.quoting else [body.split(delimiter)]
    # If no pattern splits the record as the reader did, only the cells' values can be kept.
    fields = next((each for each in splits if len(each) == len(cells)), None) or list(map(_quoted, cells))

    for at, cell in changes.items():
        # A feed's reader may take quotes for text. In CSV they keep a spreadsheet from splitting at another delimiter.
        needs_quotes = delimiter != "\t" or cell.startswith('"') or fields[at].startswith('"')
        fields[at] = _quoted(cell) if layout.quoting and needs_quotes else cell
    return delimiter.join(fields) + text[len(body) :]


def _quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'
