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
    """The name of a file, and the word for its rows, as messages show them."""

    file: str
    unit: str = "line"  # It is "row" for a sheet or a Parquet file, and "item" for a JSON list.


class BadRow(NamedTuple):
    """A row that cannot be read, with its number (counted from 1) and the reason."""

    place: Place
    number: int
    cause: str
    content: str

    def __str__(self) -> str:
        return f"{self.place.file}, {self.place.unit} {self.number}: {self.cause}"


class Doubt(NamedTuple):
    """Some rows that can be read, but that the user should hear about. `number` is that of the first."""

    place: Place
    number: int
    cause: str
    rows: int


Fault = BadRow | Doubt


class RowValidator:
    """Collects the faults of one chunk as it is parsed."""

    def __init__(self) -> None:
        self.faults: list[Fault] = []

    def doubt(self, rows: pl.DataFrame, place: Place, doubtful: pl.Expr, cause: str) -> bool:
        """Records a warning about the rows for which `doubtful` is true, and tells whether there are any."""
        numbers = rows.select(pl.col("row").filter(doubtful))["row"]
        if len(numbers):
            self.faults.append(Doubt(place, numbers[0] + 1, cause, len(numbers)))
        return bool(len(numbers))

    def reject(
        self, rows: pl.DataFrame, place: Place, bad: pl.Expr, cause: str | Callable[[dict], str]
    ) -> pl.DataFrame:
        """Records the rows for which `bad` is true, and returns the others.

        The rows must have a 0-based `row` column. Those that came from text also have a `line` column.
        """
        is_bad = rows.with_columns(_bad=bad.fill_null(False))["_bad"]
        if not is_bad.any():
            return rows
        for row in rows.filter(is_bad).iter_rows(named=True):
            number = row.pop("row") + 1
            content = row.get("line") or json.dumps(row, ensure_ascii=False, default=str)
            self.faults.append(BadRow(place, number, cause if isinstance(cause, str) else cause(row), content))
        return rows.filter(~is_bad)


class RejectedRows:
    """The faults that a command has met. Bad rows stop it, unless there is a file to skip them into."""

    def __init__(self, file: Location | None) -> None:
        self.file = file
        self.count = 0
        self.first: list[BadRow] = []
        self._doubts: dict[tuple[Place, str], Doubt] = {}
        self._warned: set[str] = set()
        self._seen: set[Hashable] = set()
        self._spool = tempfile.SpooledTemporaryFile(2**20)  # noqa: SIM115
        self._written: int | None = None

    def has_seen(self, chunk: Hashable) -> bool:
        return chunk in self._seen

    def add(self, faults: Sequence[Fault], chunk: Hashable = None) -> None:
        """Records a chunk's faults, unless that chunk has been recorded before."""
        if chunk is not None and self.has_seen(chunk):
            return
        self._seen.add(chunk)
        for doubt in (each for each in faults if isinstance(each, Doubt)):
            first = self._doubts.get((doubt.place, doubt.cause), doubt._replace(rows=0))
            self._doubts[doubt.place, doubt.cause] = first._replace(rows=first.rows + doubt.rows)

        rows = sorted((each for each in faults if isinstance(each, BadRow)), key=lambda row: row.number)
        self.count += len(rows)
        self.first += rows[: _SHOWN - len(self.first)]
        if not self.file:
            return
        for row in rows:
            record = {"file": row.place.file, "line": row.number, "cause": row.cause, "content": row.content}
            self._spool.write(json.dumps(record, ensure_ascii=False).encode(errors="backslashreplace") + b"\n")

    def describe(self) -> list[str]:
        """Returns a line for each of the first bad rows, and one that counts the rest."""
        lines = [str(row) for row in self.first]
        more = self.count - len(self.first)
        if more:
            lines.append(f"{more:,} more rows are bad.")
        return lines

    def warnings(self) -> list[str]:
        return [
            f"{place.file}, {place.unit} {number}{f' and {rows - 1:,} more' if rows > 1 else ''}: {cause}"
            for place, number, cause, rows in self._doubts.values()
        ]

    def settle(self) -> None:
        """Prints the warnings and writes the bad rows to their file. Without one, any bad row raises an error."""
        for warning in self.warnings():
            if warning not in self._warned:
                self._warned.add(warning)
                warn(warning)
        if self.file is None and self.count:
            heading = f"{self.count:,} row(s) cannot be read. Fix them, or set them aside with --skip-bad-rows FILE."
            raise InputError("\n".join([heading, *self.describe()]))
        if self.file and self._written != self.count:
            with self.file.create() as sink:
                self._spool.seek(0)
                shutil.copyfileobj(self._spool, sink)
            written = self.count
            if written:
                warn(f"Skipped {written:,} bad row(s), and wrote them to {self.file}. The first is {self.first[0]}")
            self._written = written
