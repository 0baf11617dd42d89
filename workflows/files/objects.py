"""Reads JSON Lines. Numbers stay as they were written, since most are ids."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import polars as pl

from workflows.errors import InputError
from workflows.files import limits
from workflows.files.chunks import CHUNK_LINES, ChunkedFile
from workflows.files.columns import Columns, Nested, plain
from workflows.files.lines import LineRange, cut_lines, split_lines
from workflows.files.validation import Place, RowValidator
from workflows.storage import Location

_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False)
# JSON under a comment or a code fence is still JSON, with a bad line, and not a list of titles.
_STARTS_AS_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*+(?:(?:```|//|#).*\n\s*+)*+(\[\s*[\[\]{]|\{\s*["}])')

# WordPress and MongoDB wrap plain values in objects with these keys.
_WRAPPERS = ("rendered", "$oid", "$date", "$numberLong", "$numberInt", "$numberDouble", "$numberDecimal")
_NESTING = 3  # Keys within keys become columns down to this depth.
_ROWS_SEARCHED_DEEPLY = 1000
_MOST_KEYS = 5000

Path = tuple[str, ...]  # These keys lead to a value.


def is_json(head: bytes) -> bool:
    return bool(_STARTS_AS_JSON.match(head))


def has_an_object_a_line(head: bytes, known: Collection[str]) -> bool:
    """Tells JSON Lines from a JSON document. A document may be one line too, but then it wraps a list of rows."""
    lines = [line for line in split_lines(head, 0)["line"].head(50) if line.strip()[:1] not in "`/#"]
    rows = [parse_object(line) for line in lines[:2]]
    if len(rows) == 1 and isinstance(rows[0], dict):
        return _known_keys(rows[0], known) >= max(_known_keys_of_lists(rows[0], known), default=0)
    return "".join(lines[:1]).lstrip().startswith("{") and any(isinstance(row, dict) for row in rows)


def _known_keys(row: dict[str, Any], known: Collection[str]) -> int:
    return sum(plain(key) in known for key in row)


def _known_keys_of_lists(row: dict[str, Any], known: Collection[str]) -> Iterator[int]:
    """Yields a count for each list of objects within a row. It is raised by one, so that a list wins a tie."""
    for value in row.values():
        if isinstance(value, dict):
            yield from _known_keys_of_lists(value, known)
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            yield _known_keys(value[0], known) + 1


def parse_object(line: str) -> dict[str, Any] | str:
    """Returns the object on a line, or a message that says what is wrong with the line."""
    if line.count("[") + line.count("{") > limits.JSON_DEPTH and _depth(line) > limits.JSON_DEPTH:
        return f"the JSON nests deeper than {limits.JSON_DEPTH} levels, which is the limit"
    try:
        value = _DECODER.decode(line)
        if "\\ud" in line or "\\uD" in line:
            json.dumps(value, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        return f"this is not JSON ({error.msg.removesuffix(' at')} at character {error.colno})"
    except UnicodeError:
        return "the JSON has half of a surrogate pair"
    return value if isinstance(value, dict) else "expected a JSON object"


def _depth(line: str) -> int:
    brackets = re.sub(r'"(?:[^"\\]++|\\.)*+"?|[^\[\]{}"]++', "", line)
    return max(accumulate(1 if each in "[{" else -1 for each in brackets), default=0)


def cell_text(value: Any) -> str | None:
    """Returns a string or None as it is, and any other value as JSON."""
    while isinstance(value, dict) and (keys := [key for key in _WRAPPERS if key in value]):
        value = value[keys[0]]
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, default=str)


@dataclass(frozen=True)
class Objects:
    """One part of a JSON Lines file, which a worker can read by itself."""

    lines: LineRange
    keys: dict[str, list[Path]]  # This maps each role to every spelling of its key.

    @property
    def place(self) -> Place:
        return self.lines.place

    @property
    def file(self) -> Location:
        return self.lines.file

    def read(self, validator: RowValidator) -> pl.DataFrame:
        rows = self.lines.read(validator).filter(pl.col("line").str.strip_chars() != "")
        parsed = [parse_object(line) for line in rows["line"].to_list()]
        columns = {"fault": [each if isinstance(each, str) else None for each in parsed]}
        for role, paths in self.keys.items():
            columns[role] = [None] * len(parsed)
            for path in paths:
                values: list[Any] = parsed
                for key in path:
                    values = [each.get(key) if isinstance(each, dict) else None for each in values]
                pairs = zip(values, columns[role], strict=True)
                columns[role] = [found if value is None else cell_text(value) for value, found in pairs]
        rows = rows.with_columns(pl.Series(name, cells, pl.String).str.strip_chars() for name, cells in columns.items())
        rows = validator.reject(rows, self.place, pl.col("fault").is_not_null(), lambda row: f"{row['fault']}. Fix it.")
        return rows.drop("fault").filter(pl.col("line").str.contains(r"[^\s{}]"))


@dataclass(frozen=True)
class ObjectTable:
    """A JSON Lines file, seen as a table with a column for each key, and one for each key within a key."""

    place: Place
    file: Location
    keys: list[list[Path]]  # These are the spellings of each column's key.
    has_header = True

    @classmethod
    def open(cls, place: Place, file: Location) -> "ObjectTable":
        """Reads the whole file for its keys. Spellings of a key are one column, unless a row has both."""
        shapes: set[tuple[str, ...]] = set()
        keys: dict[Path, list[Path]] = {}
        for part in cut_lines(place, file, CHUNK_LINES).parts:
            for number, row in enumerate(map(parse_object, part.read(RowValidator())["line"].to_list()), part.first):
                if isinstance(row, dict) and (number < _ROWS_SEARCHED_DEEPLY or tuple(row) not in shapes):
                    shapes.add(tuple(row))
                    _add_keys(keys, row)
                if len(keys) > _MOST_KEYS:
                    raise InputError(f"{place.file} has over {_MOST_KEYS:,} different keys. Give rows of like keys.")
        return cls(place, file, sorted(keys.values(), key=lambda paths: len(paths[0]) > 1))

    @property
    def header(self) -> Sequence[str]:
        return [paths[0][0] if len(paths[0]) == 1 else Nested(".".join(paths[0])) for paths in self.keys]

    def cut(self, columns: Columns, chunk_lines: int, typed: Collection[str] = ()) -> ChunkedFile:
        cut = cut_lines(self.place, self.file, chunk_lines)
        keys = {role: self.keys[at] for role, at in columns.items()}
        return replace(cut, parts=[Objects(lines, keys) for lines in cut.parts])


def _add_keys(keys: dict[Path, list[Path]], row: dict[str, Any]) -> None:
    """Adds each new key of a row to the column of another spelling that the row lacks, or else as a new column."""
    paths = list(_paths(row))
    for path in paths:
        if len(path) > 1 and len(keys) >= _MOST_KEYS // 2:
            continue  # An object whose keys are ids would add columns without end.
        spellings = keys.setdefault(tuple(map(plain, path)), [])
        if path in spellings or (("", *path) in keys):
            continue
        if any(other in paths for other in spellings):
            keys["", *path] = [path]
        else:
            spellings.append(path)


def _paths(row: dict[str, Any], above: Path = ()) -> Iterator[Path]:
    for key, value in row.items():
        yield (*above, key)
        if isinstance(value, dict) and len(above) + 1 < _NESTING:
            yield from _paths(value, (*above, key))
