"""Finds a click log's files, and tells which format they are in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import polars as pl

from workflows.errors import InputError
from workflows.files.chunks import Chunk, Dataset, digest_of
from workflows.files.columns import plain
from workflows.files.context import ReadContext, Table, is_positional
from workflows.files.paths import neighbours
from workflows.files.streams import Stream
from workflows.news.readers import ebnerd, mind, own_log, server_log
from workflows.news.readers.articles import FILE_NAMES, Articles, open_articles, read_articles
from workflows.stages.data import Data
from workflows.storage import Location

# The name of each kind of file starts with one of these.
_LOG = ("behavio", "events", "clicks")
_HISTORY = ("history",)
_FILES_PER_LOG = 2**16

_WHAT_A_LOG_IS = "A click log is a folder with behaviors.tsv and news.tsv, or with events.csv and articles.csv."


@dataclass(frozen=True)
class ClickLog(Data):
    """A log whose chunks have the columns of `impressions.IMPRESSIONS`, with its articles."""

    catalogue: Articles

    @property
    def articles(self) -> pl.DataFrame:
        return self.catalogue.table

    @property
    def digest(self) -> str:
        return self.rows.digest + self.catalogue.digest

    @property
    def side_tables(self) -> Sequence[pl.DataFrame]:
        return (self.articles,)


def open_click_log(path: str, context: ReadContext, needs_articles: bool = True) -> ClickLog:
    """Opens a log of any format. A new format gets a module beside this one, and a branch here."""
    named = context.options.articles
    if server_log.is_named_by(path):
        return ClickLog(*server_log.open_log(path, context, open_articles(named, context) if named else None))

    label, tables, articles, histories = find_tables(path, context)

    def catalogue(with_times: bool) -> Articles:
        return open_articles(named, context, with_times) if named else read_articles(articles, context, with_times)

    if is_ebnerd(tables):
        return ClickLog(ebnerd.NAME, ebnerd.open_log(label, tables, histories, context), catalogue(with_times=False))
    if needs_articles and not (articles or named):
        raise InputError(f"There are no articles beside {label}. {_WHAT_A_LOG_IS} Or name them with --articles PATH.")
    if is_mind(tables):
        return ClickLog(mind.NAME, mind.open_log(label, tables, context), catalogue(with_times=False))
    return ClickLog(*own_log.open_log(label, tables, catalogue, context))


def open_together(paths: Sequence[str], context: ReadContext) -> ClickLog:
    """Opens several logs as one. What was imported into the server is left out, as the files are likely its source."""
    logs = [open_click_log(path, context) for path in paths if not server_log.is_named_by(path)]
    catalogue = reduce(Articles.overridden_by, (log.catalogue for log in logs)) if logs else None
    for path in filter(server_log.is_named_by, paths):
        logs.append(ClickLog(*server_log.open_log(path, context, catalogue, with_imported=False)))
        catalogue = logs[-1].catalogue
    assert catalogue

    chunks: list[Chunk] = []
    for number, log in enumerate(logs):
        for chunk in log.rows.chunks:
            chunks.append(replace(chunk, index=len(chunks), file_number=number * _FILES_PER_LOG + chunk.file_number))
    label = " and ".join(log.rows.label for log in logs)
    rows = Dataset(label, digest_of(*(log.rows.digest for log in logs)), sum(log.rows.lines for log in logs), chunks)
    return ClickLog(" and ".join(dict.fromkeys(log.format for log in logs)), rows, catalogue)


def find_tables(path: str, context: ReadContext) -> tuple[str, list[Table], list[Stream], list[Stream]]:
    """Returns a log's label and its tables, with the files of its articles and of EB-NeRD's histories."""
    location = Location.parse(path)
    logs, articles, histories = _files(location, context)
    tables = [context.table(stream, (*own_log.ROLES, *mind.ROLES, *ebnerd.ROLES), mind.FIELDS) for stream in logs]
    return str(logs[0] if len(logs) == 1 else location), tables, articles, histories


def is_ebnerd(tables: Sequence[Table]) -> bool:
    return ebnerd.SHOWN in map(plain, tables[0].header)


def is_mind(tables: Sequence[Table]) -> bool:
    return is_positional(tables[0]) or "history" in map(plain, tables[0].header)


def _files(location: Location, context: ReadContext) -> tuple[list[Stream], list[Stream], list[Stream]]:
    """Finds the files of the log, its articles and EB-NeRD's histories.

    What the path does not hold is looked for beside it.
    """
    found = context.find(location)
    if not found:
        raise InputError(f"{location} does not exist, or is empty. {_WHAT_A_LOG_IS}")
    if context.options.articles:
        named = {str(each) for each in context.find(Location.parse(context.options.articles))}
        found = [each for each in found if str(each) not in named] or found
    articles = _named(found, FILE_NAMES, location)
    histories = _named(found, _HISTORY, location)
    logs = _named(found, _LOG, location) or [each for each in found if each not in (*articles, *histories)]

    folders = sorted({str(each).rpartition("/")[0] for each in logs if each.name.startswith(_LOG[0])})
    if len(folders) > 1:
        if location.is_file() or location.is_folder():
            raise InputError(f"{location} holds several data sets. Give one: {', '.join(folders)}.")
        articles += [each for log in logs if not log.member for each in neighbours(log.file, *FILE_NAMES)]

    here = found[0].file if not found[0].member else found[0].file / found[0].member

    def beside(place: Location, starts: tuple[str, ...]) -> list[Stream]:
        near = context.without_skipped_rows(neighbours(place, *starts))
        return [each for each in near if each not in found or place != here]

    logs = logs or beside(here, _LOG)
    if not logs:
        raise InputError(f"There are no clicks at {location}. {_WHAT_A_LOG_IS}")
    articles = articles or beside(here, FILE_NAMES) or beside(here.parent, ("articles.",))
    return logs, articles, histories or beside(here, _HISTORY)


def _named(streams: Sequence[Stream], starts: tuple[str, ...], root: Location) -> list[Stream]:
    """Picks the files whose name begins with one of `starts`.

    A file whose own name tells nothing goes by the name of its folder within `root`, as in a folder of parts.
    """

    def is_named(stream: Stream) -> bool:
        inside = stream.path.removeprefix(root.path.lower()).split("/")[1:] if root.is_folder() else []
        if stream.name.startswith((*_LOG, *FILE_NAMES, *_HISTORY)):
            return stream.name.startswith(starts)
        return any(name.startswith(starts) for name in inside)

    return list(filter(is_named, streams))
