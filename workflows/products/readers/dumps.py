"""Reads knowledge dumps: CN-DBpedia's triples and aliases, OwnThink's CSV, and tables of entities and texts."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from knowledge.entries import Alias, Entry
from workflows.errors import InputError
from workflows.files.columns import Role, plain
from workflows.files.context import ReadContext
from workflows.files.delimited import HEAD_BYTES, Layout, sniff
from workflows.files.header import Header
from workflows.files.lines import readable, split_lines
from workflows.files.objects import is_json
from workflows.files.paths import neighbours
from workflows.files.streams import ZIP, Advance, Stream, ignore_progress
from workflows.files.text import Text, count_line_ends, whole_lines
from workflows.files.validation import Place, RowValidator
from workflows.files.values import composed
from workflows.storage import Location

_ALIASES = "m2e.txt"
# These predicates mark the triples that hold an abstract.
_ABSTRACT = "BaiduCARD"
_OWNTHINKS_ABSTRACT = "描述"

_ENTITY = Role("entity", "name title subject 实体 名称 词条", required=True)
_PAIRS = (_ENTITY, Role("text", "abstract description summary 描述 摘要 简介", required=True))
_TRIPLES = (_ENTITY, Role("predicate", "attribute 属性", required=True), Role("text", "value object 值", required=True))


@dataclass(frozen=True)
class Dump:
    """The files of a knowledge dump: those with abstracts, and those with aliases."""

    abstracts: list[Stream]
    mentions: list[Stream]
    context: ReadContext

    @classmethod
    def find(cls, path: str, aliases_path: str | None, context: ReadContext) -> "Dump":
        """Finds a dump's files. Without `aliases_path`, an m2e.txt in the same archive or folder gives the aliases."""
        location = Location.parse(path)
        streams = _existing(location, context)
        aliases = [each for each in streams if each.name == _ALIASES]
        abstracts = [each for each in streams if each not in aliases]
        if not abstracts:
            raise InputError(f"{location} holds only aliases. Give the dump that they belong to.")

        if aliases_path:
            aliases = _existing(Location.parse(aliases_path), context)
        elif not aliases:
            aliases = [each for each in neighbours(abstracts[0].file, _ALIASES) if each.name == _ALIASES]
        return cls(abstracts, aliases, context)

    def __str__(self) -> str:
        return ", ".join(map(str, self.abstracts[:3])) + (" and more" if len(self.abstracts) > 3 else "")

    @property
    def files(self) -> list[Location]:
        return list({stream.file.path: stream.file for stream in (*self.abstracts, *self.mentions)}.values())

    def entries(self, advance: Advance = ignore_progress) -> Iterator[Entry]:
        for stream in self.abstracts:
            for rows in self._tables(stream, advance):
                yield from map(Entry, *(composed(rows[role]).fill_null("").to_list() for role in ("entity", "text")))

    def aliases(self, advance: Advance = ignore_progress) -> Iterator[Alias]:
        layout = Layout(delimiter="\t", quoting=False, header=Header(("mention", "entity"), fewest=2))
        for stream in self.mentions:
            for rows in self._streamed(self.context.text(stream), layout, advance):
                yield from map(Alias, rows["mention"].to_list(), rows["entity"].to_list())

    def _tables(self, stream: Stream, advance: Advance) -> Iterable[pl.DataFrame]:
        """Returns one file's abstracts, a table at a time."""
        context = self.context
        roles = (*_PAIRS, *_TRIPLES)
        if stream.head(4) not in (b"PAR1", ZIP):
            text = context.text(stream)
            head = next(text.blocks(), b"")[:HEAD_BYTES]
            if not head.strip():
                return []
            fields = _fields_of(head)
            if not is_json(head):
                layout = sniff(str(stream), head, context.expecting(roles, fields), stream.name.endswith(".csv"))
                if layout.header == fields and not layout.quoting:
                    return self._streamed(text, layout, advance)
        else:
            fields = Header(("entity", "predicate", "text"), fewest=3)
        return self._whole(stream, roles, fields, advance)

    def _streamed(self, text: Text, layout: Layout, advance: Advance) -> Iterator[pl.DataFrame]:
        """Reads bare lines in one pass and without a copy, since the real dumps are gigabytes of them."""
        place = Place(str(text.stream))
        first = 0
        for block in whole_lines(text.blocks(advance), place.file):
            validator = RowValidator()
            lines = split_lines(block, first)
            if "predicate" in layout.header.names:
                lines = _possible_abstracts(readable(lines, validator, place))
            columns = {name: at for at, name in enumerate(layout.header.names)}
            yield _abstracts(layout.pick(lines, columns, validator, place))
            self.context.rejects.add(validator.faults)
            first += count_line_ends(block)

    def _whole(self, stream: Stream, roles: Sequence[Role], fields: Header, advance: Advance) -> Iterator[pl.DataFrame]:
        """Reads a dump as any other table is read, for the formats that cannot be streamed."""
        table = self.context.table(stream, roles, fields)
        is_triples = set(map(plain, table.header)) & set(_TRIPLES[1].names) and len(table.header) == 3
        columns = self.context.assign(table, _TRIPLES if is_triples else _PAIRS)
        parts = table.cut(columns, 5 * self.context.chunk_lines).parts
        for part in parts:
            validator = RowValidator()
            yield _abstracts(part.read(validator), is_ownthink="属性" in table.header)
            self.context.rejects.add(validator.faults)
            advance(stream.file.size() // len(parts))


def _abstracts(rows: pl.DataFrame, is_ownthink: bool = False) -> pl.DataFrame:
    predicates = [_ABSTRACT, _OWNTHINKS_ABSTRACT] if is_ownthink else [_ABSTRACT]
    return rows.filter(pl.col("predicate").is_in(predicates)) if "predicate" in rows else rows


def _possible_abstracts(triples: pl.DataFrame) -> pl.DataFrame:
    """Keeps the lines that may be abstracts or lack a field, and turns any tabs within a value into spaces.

    Only one line in 17 is an abstract, so the other whole lines are not even split.
    """
    line = pl.col("line")
    kept = triples.filter(line.str.contains(_ABSTRACT, literal=True) | (line.str.count_matches("\t", literal=True) < 2))
    fields = line.str.splitn("\t", 3).struct
    value = fields[2].str.replace_all("\t", " ", literal=True)
    return kept.with_columns(line=pl.concat_str(fields[0], fields[1], value, separator="\t", ignore_nulls=True))


def _existing(location: Location, context: ReadContext) -> list[Stream]:
    if not (streams := context.find(location)):
        raise InputError(f"{location} does not exist, or is empty. Check the path.")
    return streams


def _fields_of(head: bytes) -> Header:
    """Tells triples from pairs in a file without a header, by its first line that is not blank or by any BaiduCARD."""
    if head.strip().partition(b"\n")[0].count(b"\t") >= 2 or _ABSTRACT.encode() in head:
        return Header(("entity", "predicate", "text"), fewest=3)
    return Header(("entity", "text"), fewest=2)
