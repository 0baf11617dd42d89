"""Sets bad rows aside as a chunk is parsed, so that one pass finds them all."""

import json
import shutil
import tempfile
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import polars as pl

from workflows.errors import InputError
from workflows.storage import Location
from workflows.terminal import warn

_SHOWN = 10


class Place(NamedTuple):
    file: str
    unit: str = "line"  # or a sheet's row, or a JSON list's item


class BadRow(NamedTuple):
    place: Place
    number: int
    cause: str
    content: str

    def __str__(self) -> str:
        return f"{self.place.file}, {self.place.unit} {self.number}: {self.cause}"


class RowValidator:
    def __init__(self) -> None:
        self.bad: list[BadRow] = []

    def reject(
        self, rows: pl.DataFrame, place: Place, bad: pl.Expr, cause: str | Callable[[dict], str]
    ) -> pl.DataFrame:
        """The rows that are not `bad`. They have a 0-based `row`, and `line` where they came from text."""
        is_bad = rows.with_columns(_bad=bad.fill_null(False))["_bad"]
        if not is_bad.any():
            return rows
        for row in rows.filter(is_bad).iter_rows(named=True):
            number = row.pop("row") + 1
            content = row.get("line") or json.dumps(row, ensure_ascii=False, default=str)
            self.bad.append(BadRow(place, number, cause if isinstance(cause, str) else cause(row), content))
        return rows.filter(~is_bad)


class RejectedRows:
    """All the bad rows that a command has met. They stop it, unless there is a file to skip them into."""

    def __init__(self, file: Location | None) -> None:
        self.file, self.count = file, 0
        self.first: list[BadRow] = []
        self._seen: set[Hashable] = set()
        self._spool = tempfile.SpooledTemporaryFile(2**20)  # noqa: SIM115
        self._written: int | None = None

    def has_seen(self, chunk: Hashable) -> bool:
        return chunk in self._seen

    def add(self, rows: Sequence[BadRow], chunk: Hashable = None) -> None:
        if chunk is not None and self.has_seen(chunk):
            return
        self._seen.add(chunk)
        rows = sorted(rows, key=lambda row: row.number)
        self.count += len(rows)
        self.first += rows[: _SHOWN - len(self.first)]
        for row in rows if self.file else ():
            record = {"file": row.place.file, "line": row.number, "cause": row.cause, "content": row.content}
            self._spool.write(json.dumps(record, ensure_ascii=False).encode(errors="backslashreplace") + b"\n")

    def describe(self) -> list[str]:
        """The first of them, one on each line."""
        more = self.count - len(self.first)
        return [*map(str, self.first), *([f"{more:,} more rows are bad."] if more else [])]

    def settle(self) -> None:
        if self.file is None and self.count:
            heading = f"{self.count:,} row(s) cannot be read. Fix them, or set them aside with --skip-bad-rows FILE."
            raise InputError("\n".join([heading, *self.describe()]))
        if self.file and self._written != self.count:
            with self.file.create() as sink:
                self._spool.seek(0)
                shutil.copyfileobj(self._spool, sink)
            if self._written != (written := self.count) and written:
                warn(f"Skipped {written:,} bad row(s), and wrote them to {self.file}. The first is {self.first[0]}")
            self._written = written
