"""Finds a click log's files, and tells which format they are in."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from workflows.errors import InputError
from workflows.files.columns import plain
from workflows.files.context import ReadContext, is_positional
from workflows.files.paths import neighbours
from workflows.files.streams import Stream
from workflows.news.readers import ebnerd, mind, own_log, server_log
from workflows.news.readers.articles import Articles, read_articles
from workflows.stages.data import Data
from workflows.storage import Location

# The name of each kind of file starts with one of these.
_LOG = ("behavio", "events", "clicks")
_ARTICLES = ("news", "articles", "items")
_HISTORY = ("history",)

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


def open_click_log(path: str, context: ReadContext) -> ClickLog:
    """Opens a log of any format. A new format gets a module beside this one, and a branch here."""
    if server_log.is_named_by(path):
        format_name, rows, catalogue = server_log.open_log(path, context)
        return ClickLog(format_name, rows, catalogue)

    location = Location.parse(path)
    logs, articles, histories = _files(location, context)
    tables = [context.table(stream, (*own_log.ROLES, *mind.ROLES, *ebnerd.ROLES), mind.FIELDS) for stream in logs]
    names = set(map(plain, tables[0].header))
    label = str(logs[0] if len(logs) == 1 else location)

    if ebnerd.SHOWN in names:
        rows = ebnerd.open_log(label, tables, histories, context)
        return ClickLog(ebnerd.NAME, rows, read_articles(articles, context, with_times=False))
    if not articles:
        raise InputError(f"There are no articles beside {logs[0]}. {_WHAT_A_LOG_IS}")
    if is_positional(tables[0]) or "history" in names:
        rows = mind.open_log(label, tables, context)
        return ClickLog(mind.NAME, rows, read_articles(articles, context, with_times=False))
    format_name, rows, catalogue = own_log.open_log(label, tables, articles, context)
    return ClickLog(format_name, rows, catalogue)


def _files(location: Location, context: ReadContext) -> tuple[list[Stream], list[Stream], list[Stream]]:
    """Finds the files of the log, its articles and EB-NeRD's histories.

    What the path does not hold is looked for beside it.
    """
    found = context.find(location)
    if not found:
        raise InputError(f"{location} does not exist, or is empty. {_WHAT_A_LOG_IS}")
    articles = _named(found, _ARTICLES, location)
    histories = _named(found, _HISTORY, location)
    logs = _named(found, _LOG, location) or [each for each in found if each not in (*articles, *histories)]

    folders = sorted({str(each).rpartition("/")[0] for each in logs if each.name.startswith(_LOG[0])})
    if len(folders) > 1:
        if location.is_file() or location.is_folder():
            raise InputError(f"{location} holds several data sets. Give one: {', '.join(folders)}.")
        articles += [each for log in logs if not log.member for each in neighbours(log.file, *_ARTICLES)]

    here = found[0].file if not found[0].member else found[0].file / found[0].member

    def beside(place: Location, starts: tuple[str, ...]) -> list[Stream]:
        near = context.without_skipped_rows(neighbours(place, *starts))
        return [each for each in near if each not in found or place != here]

    logs = logs or beside(here, _LOG)
    if not logs:
        raise InputError(f"There are no clicks at {location}. {_WHAT_A_LOG_IS}")
    articles = articles or beside(here, _ARTICLES) or beside(here.parent, ("articles.",))
    return logs, articles, histories or beside(here, _HISTORY)


def _named(streams: Sequence[Stream], starts: tuple[str, ...], root: Location) -> list[Stream]:
    """Picks the files whose name begins with one of `starts`.

    A file whose own name tells nothing goes by the name of its folder within `root`, as in a folder of parts.
    """

    def is_named(stream: Stream) -> bool:
        inside = stream.path.removeprefix(root.path.lower()).split("/")[1:] if root.is_folder() else []
        if stream.name.startswith((*_LOG, *_ARTICLES, *_HISTORY)):
            return stream.name.startswith(starts)
        return any(name.startswith(starts) for name in inside)

    return list(filter(is_named, streams))
