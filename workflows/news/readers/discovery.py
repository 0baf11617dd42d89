"""Finds a click log's files, and tells which of the three formats they are in."""

from collections.abc import Sequence

from workflows.errors import InputError
from workflows.files.chunks import Dataset
from workflows.files.columns import plain
from workflows.files.context import ReadContext, is_positional
from workflows.files.paths import neighbours
from workflows.files.reading import Reading
from workflows.files.streams import Stream
from workflows.news.readers import ebnerd, mind, own_log
from workflows.news.readers.articles import Articles, read_articles
from workflows.storage import Location

_LOG, _ARTICLES, _HISTORY = ("behavio", "events", "clicks"), ("news", "articles", "items"), ("history",)
_WHAT_A_LOG_IS = "A click log is a folder with behaviors.tsv and news.tsv, or with events.csv and articles.csv."


def open_click_log(location: Location, reading: Reading) -> tuple[str, Dataset, Articles]:
    context = reading.context
    logs, articles, histories = _files(location, context)
    tables = [context.table(stream, (*own_log.ROLES, *mind.ROLES, *ebnerd.ROLES), mind.FIELDS) for stream in logs]
    names, label = set(map(plain, tables[0].header)), str(logs[0] if len(logs) == 1 else location)
    if ebnerd.SHOWN in names:
        rows = ebnerd.open_log(label, tables, histories, reading)
        return ebnerd.NAME, rows, read_articles(articles, reading, with_times=False)
    if not articles:
        raise InputError(f"There are no articles beside {logs[0]}. {_WHAT_A_LOG_IS}")
    if is_positional(tables[0]) or "history" in names:
        return mind.NAME, mind.open_log(label, tables, reading), read_articles(articles, reading, with_times=False)
    return own_log.open_log(label, tables, articles, reading)


def _files(location: Location, context: ReadContext) -> tuple[list[Stream], list[Stream], list[Stream]]:
    """The log, the articles and EB-NeRD's histories. What the path does not hold is looked for beside it."""
    if not (found := context.find(location)):
        raise InputError(f"{location} does not exist, or is empty. {_WHAT_A_LOG_IS}")
    articles, histories = _named(found, _ARTICLES, location), _named(found, _HISTORY, location)
    logs = _named(found, _LOG, location) or [each for each in found if each not in (*articles, *histories)]
    if len(folders := sorted({str(each).rpartition("/")[0] for each in logs if each.name.startswith(_LOG[0])})) > 1:
        if location.is_file() or location.is_folder():
            raise InputError(f"{location} holds several data sets. Give one: {', '.join(folders)}.")
        articles += [each for log in logs if not log.member for each in neighbours(log.file, *_ARTICLES)]
    here = found[0].file if not found[0].member else found[0].file / found[0].member

    def beside(place: Location, starts: tuple[str, ...]) -> list[Stream]:
        near = context.without_skipped_rows(neighbours(place, *starts))
        return [each for each in near if each not in found or place != here]

    if not (logs := logs or beside(here, _LOG)):
        raise InputError(f"There are no clicks at {location}. {_WHAT_A_LOG_IS}")
    articles = articles or beside(here, _ARTICLES) or beside(here.parent, ("articles.",))
    return logs, articles, histories or beside(here, _HISTORY)


def _named(streams: Sequence[Stream], starts: tuple[str, ...], root: Location) -> list[Stream]:
    """By their own name, or by that of a folder of parts within `root`."""

    def is_named(stream: Stream) -> bool:
        inside = stream.path.removeprefix(root.path.lower()).split("/")[1:] if root.is_folder() else []
        own = stream.name.startswith((*_LOG, *_ARTICLES, *_HISTORY))
        return stream.name.startswith(starts) if own else any(name.startswith(starts) for name in inside)

    return list(filter(is_named, streams))
