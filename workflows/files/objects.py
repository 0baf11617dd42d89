"""Reads JSON Lines. Numbers stay as they were written, since most are ids."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import polars as pl

from workflows.files import limits
from workflows.files.chunks import ChunkedFile
from workflows.files.columns import Columns, plain
from workflows.files.lines import LineRange, cut_lines, split_lines
from workflows.files.validation import Place, RowValidator
from workflows.storage import Location

_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False)
# JSON under a comment or a code fence is still JSON, with a bad line, and not a list of titles.
_STARTS_AS_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*+(?:(?:```|//|#).*\n\s*+)*+(\[\s*[\[\]{]|\{\s*["}])')


def is_json(head: bytes) -> bool:
    return bool(_STARTS_AS_JSON.match(head))


def has_an_object_a_line(head: bytes) -> bool:
    """Tells JSON Lines from a JSON document. A document may be one line too, but then it wraps a list of rows."""
    lines = [line for line in split_lines(head, 0)["line"].head(50) if line.strip()[:1] not in "`/#"]
    rows = [parse_object(line) for line in lines[:2]]
    if len(rows) == 1 and isinstance(rows[0], dict):
        return not any(isinstance(value, list) and value and isinstance(value[0], dict) for value in rows[0].values())
    return "".join(lines[:1]).lstrip().startswith("{") and any(isinstance(row, dict) for row in rows)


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
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, default=str)


@dataclass(frozen=True)
class Objects:
    """One part of a JSON Lines file, which a worker can read by itself."""

    lines: LineRange
    keys: dict[str, str]  # This maps each role to its key.

    @property
    def place(self) -> Place:
        return self.lines.place

    @property
    def file(self) -> Location:
        return self.lines.file

    def read(self, validator: RowValidator) -> pl.DataFrame:
        rows = self.lines.read(validator).filter(pl.col("line").str.strip_chars() != "")
        parsed = [parse_object(line) for line in rows["line"].to_list()]
        objects = [each if isinstance(each, dict) else {} for each in parsed]
        spellings = {key: plain(key) for key in set().union(*objects)}
        columns = {"fault": [each if isinstance(each, str) else None for each in parsed]}
        for role, key in self.keys.items():
            columns[role] = [None] * len(objects)
            for spelling in (each for each in spellings if spellings[each] == plain(key)):
                pairs = zip(objects, columns[role], strict=True)
                columns[role] = [cell_text(each.get(spelling, found)) for each, found in pairs]
        rows = rows.with_columns(pl.Series(name, cells, pl.String).str.strip_chars() for name, cells in columns.items())
        rows = validator.reject(rows, self.place, pl.col("fault").is_not_null(), lambda row: f"{row['fault']}. Fix it.")
        return rows.drop("fault").filter(pl.col("line").str.contains(r"[^\s{}]"))


@dataclass(frozen=True)
class ObjectTable:
    """A JSON Lines file, seen as a table with a column for each key."""

    place: Place
    file: Location
    header: Sequence[str]

    @classmethod
    def open(cls, place: Place, file: Location) -> "ObjectTable":
        """Opens a file, and takes the keys of its first objects as its columns."""
        rows = map(parse_object, split_lines(file.read(0, limits.LINE_BYTES), 0)["line"].head(10_000))
        keys = dict.fromkeys(key for row in rows if isinstance(row, dict) for key in row)
        return cls(place, file, list({plain(key): key for key in keys}.values()))

    def cut(self, columns: Columns, chunk_lines: int) -> ChunkedFile:
        cut = cut_lines(self.place, self.file, chunk_lines)
        keys = {role: self.header[at] for role, at in columns.items()}
        return replace(cut, parts=[Objects(lines, keys) for lines in cut.parts])
