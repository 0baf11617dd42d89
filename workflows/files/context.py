"""The state of one command's reading: its options, its bad rows, and its notes for the user."""

from collections.abc import Collection, Sequence

from workflows import environment
from workflows.errors import InputError
from workflows.files import chunks, documents
from workflows.files.chunks import ChunkedFile, Dataset
from workflows.files.columns import Columns, Role, assign, known_names
from workflows.files.delimited import HEAD_BYTES, DelimitedTable, Positional, sniff
from workflows.files.encodings import NAMES
from workflows.files.executor import Executor, SerialExecutor
from workflows.files.objects import ObjectTable, has_an_object_a_line, is_json
from workflows.files.options import ReadOptions
from workflows.files.parquet import ParquetTable
from workflows.files.paths import find_streams
from workflows.files.streams import ZIP, Stream
from workflows.files.text import Text, staged
from workflows.files.times import TimeParser
from workflows.files.validation import Place, RejectedRows
from workflows.storage import Location
from workflows.terminal import note, tracked

Table = DelimitedTable | ObjectTable | ParquetTable


class ReadContext:
    """The state that all readers share: the user's options, the bad rows, and what has been found out so far."""

    def __init__(self, options: ReadOptions | None = None, executor: Executor | None = None) -> None:
        self.options = options or ReadOptions()
        self.executor: Executor = executor or SerialExecutor()
        self.staging = environment.storage() / "intake"
        self.needs_answers = True  # A row that lacks its clicks or its description is then a bad one.
        self.chunk_lines = chunks.CHUNK_LINES

        skipped = self.options.skip_bad_rows
        self.rejects = RejectedRows(Location.parse(skipped) if skipped else None)
        self.notes: list[str] = []
        self.columns: dict[str, str] = {}  # This holds the column name that each role turned out to have.

    def __reduce__(self) -> tuple[type, tuple[ReadOptions]]:
        return ReadContext, (self.options,)  # The executor and the bad rows stay with the driver.

    def for_rows(self, needs_answers: bool, chunk_lines: int | None) -> "ReadContext":
        """Makes a context that reads rows another way, and shares this one's bad rows, notes and columns."""
        other = ReadContext(self.options, self.executor)
        other.rejects = self.rejects
        other.notes = self.notes
        other.columns = self.columns
        other.needs_answers = needs_answers
        other.chunk_lines = chunk_lines or self.chunk_lines
        return other

    def say(self, message: str) -> None:
        """Prints a note, once."""
        if message not in self.notes:
            self.notes.append(message)
            note(message)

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
        text = Text.open(stream, self.options.encoding)
        if text.encoding in NAMES and not self.options.encoding:
            self.say(f"Reading {stream} as {NAMES[text.encoding]}. If that is wrong, give --encoding.")
        return text

    def table(self, stream: Stream, roles: Sequence[Role], positional: Positional | None = None) -> Table:
        """Opens a stream as a table, in the format that its content shows.

        The names of `roles` help to recognise a header. `positional` names the fields of a file that has none.
        """
        known = known_names(roles, self.options.columns)
        start = stream.head(4)
        if start == b"PAR1":
            return ParquetTable.open(stream, self.staging)
        if start == ZIP:
            sheet = self._sheet(stream, known)
            file = staged(self.staging, stream.digest(sheet), documents.sheet_as_csv(stream, sheet))
            return self._delimited(Place(f"{stream}, sheet {sheet}", "row"), file, known, positional, is_csv=True)

        file = self.text(stream).plain(self.staging)
        place = Place(str(stream))
        head = file.read(0, HEAD_BYTES)
        if not is_json(head):
            return self._delimited(place, file, known, positional, is_csv=stream.name.endswith(".csv"))
        if not has_an_object_a_line(head):
            file = staged(self.staging, stream.digest("items"), documents.items_as_lines(file, place.file))
            place = place._replace(unit="item")
        return ObjectTable.open(place, file)

    def _delimited(
        self, place: Place, file: Location, known: Collection[str], positional: Positional | None, is_csv: bool
    ) -> DelimitedTable:
        head = file.read(0, HEAD_BYTES)
        if not head.removeprefix(b"\xef\xbb\xbf").strip():
            raise InputError(f"{place.file} is empty. Give a file that holds data.")
        layout, _ = sniff(head, known, positional, is_csv)
        return DelimitedTable(place, file, layout)

    def _sheet(self, stream: Stream, known: Collection[str]) -> str:
        """Returns the sheet to read: the one the user named, the only one, or the only one with a known header."""
        names = documents.sheet_names(stream)
        if self.options.sheet in names:
            return str(self.options.sheet)

        fitting = names
        if len(names) > 1 and not self.options.sheet:
            fitting = []
            for name in names:
                head = b"".join(documents.sheet_as_csv(stream, name, most_rows=30))
                _, known_columns = sniff(head, known, positional=None, is_csv=True)
                if known_columns:
                    fitting.append(name)
        if len(fitting) != 1:
            raise InputError(f"{stream} has the sheets {', '.join(names)}. Choose one with --sheet NAME.")
        return fitting[0]

    def assign(self, table: Table, roles: Sequence[Role]) -> Columns:
        """Finds each role's column, and says what it found."""
        if is_positional(table):
            return {role.name: table.header.index(role.name) for role in roles if role.name in table.header}
        columns = assign(table.header, roles, self.options.columns, table.place.file)
        names = {role: table.header[at] for role, at in columns.items()}
        if not names.items() <= self.columns.items():
            self.say(f"Columns of {table.place.file}: {', '.join(map('='.join, names.items()))}.")
        self.columns |= names
        return columns


def is_positional(table: Table) -> bool:
    """Tells whether a table has no header, so that its fields are known by their positions."""
    return isinstance(table, DelimitedTable) and table.layout.header_row is None
