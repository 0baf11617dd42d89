"""Rewrites workbooks and JSON documents, which cannot be cut into chunks, as lines that can."""

import csv
import io
import json
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, time
from itertools import islice
from typing import Any

import ijson

from workflows.errors import InputError
from workflows.files import limits
from workflows.files.streams import Stream
from workflows.storage import Location

_ROWS_AT_ONCE = 1000


def sheet_names(stream: Stream) -> list[str]:
    """Returns the names of a workbook's visible sheets."""
    with _workbook(stream) as book:
        return [sheet.title for sheet in book.worksheets if sheet.sheet_state == "visible"]


def sheet_as_csv(stream: Stream, name: str, most_rows: int | None = None) -> Iterator[bytes]:
    """Yields a sheet as blocks of CSV, with one line for each row so that their numbers agree.

    A line break in a cell becomes a carriage return.
    """
    with _workbook(stream) as book:
        sheet = book[name]
        width = 0
        sheet.reset_dimensions()  # Some programs state a sheet's dimensions wrongly.
        rows = islice(sheet.iter_rows(values_only=True), most_rows)
        while some := list(islice(rows, _ROWS_AT_ONCE)):
            text = io.StringIO()
            writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_ALL)
            for row in some:
                width = max(width, len(row))
                padding = [""] * (width - len(row))
                writer.writerow([_cell_text(value) for value in row] + padding)
            yield text.getvalue().encode(errors="replace")


def _cell_text(value: object) -> str:
    if isinstance(value, int | float) and abs(value) >= 1e15:
        return f"{value:.14E}"  # A spreadsheet keeps only 15 digits, so this must not pass for an id.
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, date | time):
        return value.isoformat()
    text = "" if value is None else str(value)
    return text.replace("_x000D_", "").replace("\r\n", "\n").replace("\n", "\r")


@contextmanager
def _workbook(stream: Stream) -> Iterator[Any]:
    import openpyxl  # It is slow to import.

    with stream.open() as file, warnings.catch_warnings(action="ignore"):
        stream.require_modest(sum(member.file_size for member in zipfile.ZipFile(file).infolist()))
        try:
            yield openpyxl.load_workbook(file, read_only=True, data_only=True)
        except (KeyError, ValueError, TypeError, IndexError, AttributeError, SyntaxError, OSError) as error:
            raise InputError(f"{stream} is not a whole xlsx workbook: {error}. Save it again, or as CSV.") from None


def items_as_lines(file: Location, name: str) -> Iterator[bytes]:
    """Yields blocks of JSON Lines from a JSON list of objects, or from an object that holds one such list."""
    with file.open() as opened:
        if opened.read(3) != b"\xef\xbb\xbf":
            opened.seek(0)
        reader = _Bounded(opened, name)
        items = _items(reader, name)
        try:
            while some := list(islice(items, _ROWS_AT_ONCE)):
                yield "".join(json.dumps(item, default=str) + "\n" for item in some).encode()
        except (ijson.JSONError, ValueError) as error:
            cause = str(error).removeprefix("b'").replace("\\n", "\n").partition("\n")[0].rstrip(".")
            raise InputError(f"{name}, item {reader.items + 1}: this is not JSON ({cause}). Fix the file.") from None


class _Bounded:
    """A file wrapper that raises an error when too many bytes are read without completing an item."""

    def __init__(self, file: Any, name: str) -> None:
        self._file = file
        self._name = name
        self.items = 0
        self.unused = 0  # This counts the bytes asked for since the last complete item.

    def read(self, size: int) -> bytes:
        self.unused += size
        if self.unused > limits.LINE_BYTES:
            raise InputError(
                f"{self._name}, item {self.items + 1}: it is longer than {limits.LINE_BYTES:,} bytes, which is "
                "the limit. Give a list with one object for each row."
            )
        return self._file.read(size)


def _items(reader: _Bounded, name: str) -> Iterator[Any]:
    """Yields the items of a JSON document's one list of objects, without loading the whole document."""
    depth = 0
    key = ""
    builder = ijson.ObjectBuilder()
    opened: list[str] = []  # These are the containers around the parser, down to the list of items.
    home: tuple[str, int] | None = None  # This is that list's key and depth, once it has been found.
    for event, value in ijson.basic_parse(reader):
        starts = event.startswith("start")
        ends = event.startswith("end")
        next_depth = depth
        if starts:
            next_depth += 1
        elif ends:
            next_depth -= 1
        if next_depth > limits.JSON_DEPTH:
            raise InputError(f"{name} nests deeper than {limits.JSON_DEPTH} levels, the limit. Give flat objects.")
        in_a_list = opened[-1:] == ["start_array"] and "start_array" not in opened[:-1]
        if depth == len(opened) and in_a_list and (event == "start_map" or (home == (key, depth) and not ends)):
            if home is None:
                home = (key, depth)
            if home != (key, depth):
                raise InputError(f"{name} holds the lists {home[0]} and {key}. Save the one you mean by itself.")
            builder = ijson.ObjectBuilder()
        elif depth == len(opened):
            if starts:
                opened.append(event)
            elif ends:
                opened.pop()
            elif event == "map_key":
                key = value
            depth = next_depth
            continue

        builder.event(event, value)
        depth = next_depth
        if depth == len(opened):
            reader.items += 1
            reader.unused = 0
            yield builder.value
    if home is None:
        raise InputError(f"{name} holds no list of objects. Give a list with one object for each row, or JSON Lines.")
