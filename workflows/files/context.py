"""The state of one command's reading: its options, its bad rows, and its notes for the user."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from workflows import environment
from workflows.errors import InputError
from workflows.files import chunks, documents
from workflows.files.chunks import ChunkedFile, Dataset
from workflows.files.columns import Columns, Role, assign, is_number, known_names
from workflows.files.delimited import HEAD_BYTES, DelimitedTable, sniff
from workflows.files.executor import Executor, SerialExecutor
from workflows.files.header import Expected, Header
from workflows.files.objects import ObjectTable, has_an_object_a_line, is_json
from workflows.files.options import ReadOptions
from workflows.files.parquet import ParquetTable
from workflows.files.paths import find_streams
from workflows.files.sheets import SheetTable
from workflows.files.streams import ZIP, Stream, staged
from workflows.files.text import Text
from workflows.files.times import TimeParser
from workflows.files.unsupported import refuse_binary
from workflows.files.validation import Place, RejectedRows
from workflows.storage import Location
from workflows.terminal import note, tracked, warn

SAMPLE_ROWS = 5


class Table(Protocol):
    """A file of any format whose columns are known."""

    @property
    def place(self) -> Place: ...

    @property
    def header(self) -> Sequence[str]: ...

    @property
    def has_header(self) -> bool: ...

    def cut(self, columns: Columns, chunk_lines: int, typed: Collection[str] = ()) -> ChunkedFile:
        """Cuts the file into parts of at most `chunk_lines` rows, which give these columns as text when read.

        The roles in `typed` come as times or as lists, if the format has such types.
        """


@dataclass
class Understood:
    """What the readers made of the first data set that they opened, for `check` to show."""

    sample: list[dict[str, Any]] = field(default_factory=list)
    clicks: int | None = None
    span: list[str] | None = None


class ReadContext:
    """The state that all readers share: the user's options, the bad rows, and what has been found out so far."""

    def __init__(self, options: ReadOptions | None = None, executor: Executor | None = None) -> None:
        self.options = options or ReadOptions()
        self.executor: Executor = executor or SerialExecutor()
        self.staging = environment.storage() / "intake"
        self.needs_answers = True  # A row that lacks its clicks or its description is then a bad one.
        self.in_place = False  # The answers are to go into a copy of the file, so readers note where each belongs.
        self.chunk_lines = chunks.CHUNK_LINES

        skipped = self.options.skip_bad_rows
        self.rejects = RejectedRows(Location.parse(skipped) if skipped else None)
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self.understood = Understood()
        self.columns: dict[str, str] = {}  # This holds the column name that each role turned out to have.

    def __reduce__(self) -> tuple[type, tuple[ReadOptions]]:
        return ReadContext, (self.options,)  # The executor and the bad rows stay with the driver.

    def for_rows(self, needs_answers: bool, chunk_lines: int | None) -> "ReadContext":
        """Makes a context that reads rows another way, and shares this one's bad rows, notes and columns."""
        other = ReadContext(self.options, self.executor)
        other.rejects = self.rejects
        other.notes = self.notes
        other.warnings = self.warnings
        other.understood = self.understood
        other.columns = self.columns
        other.in_place = self.in_place
        other.needs_answers = needs_answers
        other.chunk_lines = chunk_lines or self.chunk_lines
        return other

    def say(self, message: str) -> None:
        """Prints a note, once."""
        if message not in self.notes:
            self.notes.append(message)
            note(message)

    def warn(self, message: str) -> None:
        """Prints a warning, once."""
        if message not in self.warnings:
            self.warnings.append(message)
            warn(message)

    def all_warnings(self) -> list[str]:
        return self.warnings + self.rejects.warnings()

    def dataset(self, label: str, format_name: str, files: Sequence[Dataset]) -> Dataset:
        """Joins some files into a data set whose digest also covers how they are read."""
        return Dataset.concat(label, files, format_name, self.needs_answers, self.options.key)

    def time_parser(self, files: Sequence[ChunkedFile], role: str, mind: bool = False) -> TimeParser:
        """Makes one parser for all the files, since a single day's file may not show which number is the day."""
        columns = (column for file in files for column in file.column(role) if len(column))
        return TimeParser.for_column(columns, files[0].name, self.options, mind)

    def screen(self, source: Dataset) -> None:
        """Stops at bad rows, or sets them aside, before any work is done on the good ones."""
        unseen = [chunk for chunk in source.chunks if not self.rejects.has_seen((source.digest, chunk.index))]
        for chunk in tracked(unseen, "Checking", len(unseen)):
            _, bad_rows = chunk.parse_rows()
            self.rejects.add(bad_rows, (source.digest, chunk.index))
        self.rejects.settle()

    def find(self, location: Location) -> list[Stream]:
        """Returns the data files at a location."""
        return self.without_skipped_rows(find_streams(location))

    def without_skipped_rows(self, streams: list[Stream]) -> list[Stream]:
        """Leaves out the file of bad rows that an earlier run may have left among the data.

        Raises an error if `--skip-bad-rows` names any other data file, which it would overwrite.
        """
        target = self.rejects.file
        for stream in streams:
            if target and stream.file.path == target.path and not b'{"file": '.startswith(stream.head(9)):
                raise InputError(f"--skip-bad-rows {target} would overwrite your data. Give another file.")
        return [stream for stream in streams if not target or stream.file.path != target.path]

    def text(self, stream: Stream) -> Text:
        """Opens a stream as text, and tells the user if its encoding is a guess."""
        refuse_binary(stream)
        text = Text.open(stream, self.options.encoding)
        if not (text.is_unicode or self.options.encoding):
            self.say(f"Reading {stream} as {text.encoding}. If that is wrong, give --encoding.")
        return text

    def expecting(self, roles: Sequence[Role], fields: Header | None) -> Expected:
        given = self.options.columns
        return Expected(known_names(roles, given), fields, any(is_number(given.get(role.name, "")) for role in roles))

    def table(self, stream: Stream, roles: Sequence[Role], fields: Header | None = None) -> Table:
        """Opens a stream as a table, in the format that its content shows.

        The names of `roles` help to recognise a header. `fields` names the fields of a file that has none.
        """
        expected = self.expecting(roles, fields)
        start = stream.head(4)
        if start == b"PAR1":
            return ParquetTable.open(stream, self.staging)
        if start == ZIP:
            return SheetTable.open(stream, self.options.sheet, expected, self.staging)

        text = self.text(stream)
        file = text.plain(self.staging)
        name = str(stream)
        head = file.read(0, HEAD_BYTES)
        if not head.removeprefix(b"\xef\xbb\xbf").strip():
            raise InputError(f"{name} is empty. Give a file that holds data.")
        if documents.is_feed(head):
            lines: Any = documents.entries_as_lines(stream, self.options.encoding, self.warn)
        elif not is_json(head):
            layout = sniff(name, head, expected, is_csv=stream.name.endswith(".csv"))
            return DelimitedTable(Place(name), file, layout, is_recoded=not text.is_utf_8)
        elif has_an_object_a_line(head, expected.known):
            return ObjectTable.open(Place(name), file)
        else:
            lines = documents.items_as_lines(file, name)
        copy = staged(self.staging, stream.digest("items", self.options.encoding), lines)
        return ObjectTable.open(Place(name, "item"), copy)

    def assign(self, table: Table, roles: Sequence[Role], quietly: bool = False) -> Columns:
        """Finds each role's column, and announces them unless the caller has yet to settle some."""
        if is_positional(table):
            return {role.name: table.header.index(role.name) for role in roles if role.name in table.header}
        columns = assign(table.header, roles, self.options.columns, table.place.file)
        if not quietly:
            self.announce(table, columns)
        return columns

    def announce(self, table: Table, columns: Columns) -> None:
        names = {role: str(table.header[at]) for role, at in columns.items()}
        if not names.items() <= self.columns.items():
            self.say(f"Columns of {table.place.file}: {', '.join(map('='.join, names.items()))}.")
        self.columns |= names


def is_positional(table: Table) -> bool:
    """Tells whether a table is in a format that has no header, and whose fields are known by their positions."""
    return not table.has_header and table.header[0] != "1"
