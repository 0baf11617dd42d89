"""Workbooks and JSON documents, which cannot be cut into chunks, rewritten as lines that can."""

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
    with _workbook(stream) as book:
        return [sheet.title for sheet in book.worksheets if sheet.sheet_state == "visible"]


def sheet_as_csv(stream: Stream, name: str, most_rows: int | None = None) -> Iterator[bytes]:
    """One line for each row, so that their numbers agree. A line break in a cell becomes a carriage return."""
    with _workbook(stream) as book:
        sheet, width = book[name], 0
        sheet.reset_dimensions()  # some writers state them wrongly
        rows = islice(sheet.iter_rows(values_only=True), most_rows)
        while some := list(islice(rows, _ROWS_AT_ONCE)):
            writer = csv.writer(text := io.StringIO(), lineterminator="\n", quoting=csv.QUOTE_ALL)
            for row in some:
                width = max(width, len(row))
                writer.writerow([*map(_cell_text, row), *[""] * (width - len(row))])
            yield text.getvalue().encode(errors="replace")


def _cell_text(value: object) -> str:
    if isinstance(value, int | float) and abs(value) >= 1e15:
        return f"{value:.14E}"  # a spreadsheet keeps 15 digits, so this must not pass for an id
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, date | time):
        return value.isoformat()
    text = "" if value is None else str(value)
    return text.replace("_x000D_", "").replace("\r\n", "\n").replace("\n", "\r")


@contextmanager
def _workbook(stream: Stream) -> Iterator[Any]:
    import openpyxl  # slow to import

    with stream.open() as file, warnings.catch_warnings(action="ignore"):
        stream.require_modest(sum(member.file_size for member in zipfile.ZipFile(file).infolist()))
        try:
            yield openpyxl.load_workbook(file, read_only=True, data_only=True)
        except (KeyError, ValueError, TypeError, IndexError, AttributeError, SyntaxError, OSError) as error:
            raise InputError(f"{stream} is not a whole xlsx workbook: {error}. Save it again, or as CSV.") from None


def items_as_lines(file: Location, name: str) -> Iterator[bytes]:
    """JSON Lines from a list of objects, or from an object that holds one such list."""
    with file.open() as opened:
        if opened.read(3) != b"\xef\xbb\xbf":
            opened.seek(0)
        items = _items(reader := _Bounded(opened, name), name)
        try:
            while some := list(islice(items, _ROWS_AT_ONCE)):
                yield "".join(json.dumps(item, default=str) + "\n" for item in some).encode()
        except (ijson.JSONError, ValueError) as error:
            cause = str(error).removeprefix("b'").replace("\\n", "\n").partition("\n")[0].rstrip(".")
            raise InputError(f"{name}, item {reader.items + 1}: this is not JSON ({cause}). Fix the file.") from None


class _Bounded:
    """Refuses to be read far without an item coming of it."""

    def __init__(self, file: Any, name: str) -> None:
        self._file, self._name, self.items, self.unused = file, name, 0, 0

    def read(self, size: int) -> bytes:
        self.unused += size
        if self.unused > limits.LINE_BYTES:
            raise InputError(
                f"{self._name}, item {self.items + 1}: it is longer than {limits.LINE_BYTES:,} bytes, which is "
                "the limit. Give a list with one object for each row."
            )
        return self._file.read(size)


def _items(reader: _Bounded, name: str) -> Iterator[Any]:
    depth, key, builder = 0, "", ijson.ObjectBuilder()
    opened: list[str] = []  # the containers around the parser, down to the list of items
    home: tuple[str, int] | None = None  # that list's key and depth
    for event, value in ijson.basic_parse(reader):
        starts, ends = event.startswith("start"), event.startswith("end")
        if depth + starts > limits.JSON_DEPTH:
            raise InputError(f"{name} nests deeper than {limits.JSON_DEPTH} levels, the limit. Give flat objects.")
        in_a_list = opened[-1:] == ["start_array"] and "start_array" not in opened[:-1]
        if depth == len(opened) and in_a_list and (event == "start_map" or (home == (key, depth) and not ends)):
            if (home := home or (key, depth)) != (key, depth):
                raise InputError(f"{name} holds the lists {home[0]} and {key}. Save the one you mean by itself.")
            builder = ijson.ObjectBuilder()
        elif depth == len(opened):
            opened = [*opened, event] if starts else opened[: len(opened) - ends]
            depth, key = len(opened), value if event == "map_key" else key
            continue
        builder.event(event, value)
        depth += starts - ends
        if depth == len(opened):
            reader.items, reader.unused = reader.items + 1, 0
            yield builder.value
    if home is None:
        raise InputError(f"{name} holds no list of objects. Give a list with one object for each row, or JSON Lines.")
