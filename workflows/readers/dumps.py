"""Knowledge dumps: CN-DBpedia's triples and aliases, OwnThink's CSV, and tables of entities and texts."""

import csv
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import PurePosixPath
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from knowledge.entries import Alias, Entry
from workflows.errors import InputError
from workflows.readers.lines import decode
from workflows.readers.streams import Advance, Stream, streams_in
from workflows.storage import Location

_ALIASES = "m2e.txt"
_OWNTHINK_HEADER = ["实体", "属性", "值"]
_COLUMNS = ("entity", "text")

NumberedLines = Iterable[tuple[int, bytes]]


@dataclass(frozen=True)
class Dump:
    abstracts: Stream
    mentions: Stream | None

    @classmethod
    def find(cls, path: str, aliases_path: str | None = None) -> "Dump":
        """Without `aliases_path`, an m2e.txt in the same archive or folder is used."""
        file = Location.parse(path)
        streams = streams_in(file)
        aliases = [stream for stream in streams if stream.member and PurePosixPath(stream.member).name == _ALIASES]
        abstracts = _the_one([stream for stream in streams if stream not in aliases], file)
        if aliases_path:
            given = Location.parse(aliases_path)
            aliases = [_the_one(streams_in(given), given)]
        elif not aliases and (beside := file.parent / _ALIASES).is_file():
            aliases = [Stream(beside)]
        return cls(abstracts, aliases[0] if aliases else None)

    @property
    def files(self) -> list[Location]:
        return list({stream.file.path: stream.file for stream in (self.abstracts, self.mentions) if stream}.values())

    def entries(self, advance: Advance = lambda _: None) -> Iterator[Entry]:
        name = str(self.abstracts)
        with self.abstracts.open(advance) as file:
            is_parquet = file.read(4) == b"PAR1"
            file.seek(0)
            yield from _parquet(file, name) if is_parquet else _text(enumerate(file), name)

    def aliases(self, advance: Advance = lambda _: None) -> Iterator[Alias]:
        if self.mentions:
            with self.mentions.open(advance) as file:
                yield from map(Alias._make, _pairs(enumerate(file), str(self.mentions), "mention, entity"))


def _the_one(streams: list[Stream], file: Location) -> Stream:
    if len(streams) != 1:
        members = ", ".join(str(stream.member) for stream in streams[:5])
        raise InputError(
            f"{file} holds {len(streams)} possible dumps ({members}). Unpack it, and give the one you mean."
        )
    return streams[0]


def _text(lines: Iterator[tuple[int, bytes]], name: str) -> Iterable[Entry]:
    """The first line that is not blank tells the form."""
    number, line = next(((number, line) for number, line in lines if decode(line, name, number).strip()), (0, b""))
    first, with_first = decode(line, name, number).strip(), chain([(number, line)], lines)
    for delimiter in "\t,;":
        header = [cell.strip(' "').lower() for cell in first.split(delimiter)]
        if header == _OWNTHINK_HEADER:
            rows = _table(lines, name, number + 1, delimiter, len(header))
            return (Entry(entity, value) for entity, attribute, value in rows if attribute == "描述")
        if set(_COLUMNS) <= set(header):
            entity, text = map(header.index, _COLUMNS)
            return (Entry(row[entity], row[text]) for row in _table(lines, name, number + 1, delimiter, len(header)))
    if first.startswith("{") and "\t" not in first:
        return _json_lines(with_first, name)
    if line.count(b"\t") >= 2:
        return _triples(with_first, name)
    return map(Entry._make, _pairs(with_first, name, "entity, text"))


def _triples(lines: NumberedLines, name: str) -> Iterator[Entry]:
    # Only one line in 17 is an abstract, so the others are not even decoded.
    for number, line in lines:
        parts = line.split(b"\t", 2)
        if len(parts) < 3:
            if decode(line, name, number).strip():
                raise _wrong_fields(name, number, len(parts), "entity, predicate, value")
        elif parts[1].strip() == b"BaiduCARD":
            entity, _, text = decode(line, name, number).split("\t", 2)
            yield Entry(entity, text)


def _pairs(lines: NumberedLines, name: str, expected: str) -> Iterator[list[str]]:
    for number, line in lines:
        if (text := decode(line, name, number)).strip():
            if len(parts := text.split("\t")) != 2:
                raise _wrong_fields(name, number, len(parts), expected)
            yield parts


def _table(lines: NumberedLines, name: str, first: int, delimiter: str, width: int) -> Iterator[list[str]]:
    quoting: Any = (
        csv.QUOTE_NONE if delimiter == "\t" else csv.QUOTE_MINIMAL
    )  # as in the dumps, a TSV's quotes are text
    reader = csv.reader(
        (decode(line, name, at) for at, line in lines), delimiter=delimiter, quoting=quoting, strict=True
    )
    try:
        for row in reader:
            if any(map(str.strip, row)):
                if len(row) != width:
                    raise _wrong_fields(name, first + reader.line_num - 1, len(row), f"{width}, as in the header")
                yield row
    except csv.Error as error:
        raise InputError(f"{name}, line {first + reader.line_num}: {error}. Check the quotes there.") from None


def _json_lines(lines: NumberedLines, name: str) -> Iterator[Entry]:
    for number, line in lines:
        if (text := decode(line, name, number)).strip():
            try:
                row = {key.lower(): value for key, value in json.loads(text).items()}
                entry = Entry(*(row[column].encode().decode() for column in _COLUMNS))  # refuses lone surrogates
            except (ValueError, KeyError, AttributeError, RecursionError):
                raise InputError(
                    f'{name}, line {number + 1}: expected an object with the strings "entity" and "text". Fix the line.'
                ) from None
            yield entry


def _parquet(file: IO[bytes], name: str) -> Iterator[Entry]:
    table = pq.ParquetFile(file)
    columns = {column.lower(): column for column in table.schema_arrow.names}
    if not set(_COLUMNS) <= set(columns):
        raise InputError(f"{name} has the columns {', '.join(columns)}. Name two of them entity and text.")
    for batch in table.iter_batches(columns=[columns[column] for column in _COLUMNS]):
        yield from map(
            Entry, *(batch[columns[column]].cast(pa.string()).fill_null("").to_pylist() for column in _COLUMNS)
        )


def _wrong_fields(name: str, number: int, found: int, expected: str) -> InputError:
    return InputError(
        f"{name}, line {number + 1}: found {found} field(s), expected {expected}. Fix or remove the line."
    )
