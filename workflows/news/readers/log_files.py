"""Finds the files of a click log and of its articles: first by their names, and then by their columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from workflows.errors import InputError
from workflows.files.columns import Role, assign, plain
from workflows.files.context import ReadContext, Table, is_positional
from workflows.files.paths import TABLE_ENDINGS, neighbours
from workflows.files.streams import Stream
from workflows.news.readers import articles, ebnerd, events, mind
from workflows.storage import Location

WHAT_A_LOG_IS = "A click log is a folder with behaviors.tsv and news.tsv, or with events.csv and articles.csv."

# The name of each kind of file starts with one of these.
_LOG = ("behavio", "events", "clicks", "interactions")
_HISTORY = ("history",)
_ENDINGS = (*TABLE_ENDINGS, ".dat", ".inter", ".item")


def is_ebnerd(table: Table) -> bool:
    return ebnerd.SHOWN in map(plain, table.header)


def is_mind(table: Table) -> bool:
    names = set(map(plain, table.header))
    return is_positional(table) or ("history" in names and bool(names & {"candidates", "impressions"}))


@dataclass
class LogFiles:
    """The files that a path names, and those beside them."""

    location: Location
    context: ReadContext
    found: list[Stream]
    logs: dict[Stream, Table] = field(default_factory=dict)

    @classmethod
    def find(cls, path: str, context: ReadContext) -> "LogFiles":
        location = Location.parse(path)
        found = context.find(location)
        if not found:
            raise InputError(f"{location} does not exist, or is empty. {WHAT_A_LOG_IS}")
        if context.options.articles:
            named = {str(each) for each in context.find(Location.parse(context.options.articles))}
            found = [each for each in found if str(each) not in named] or found
        files = cls(location, context, found)
        files.logs = files._open_logs()
        return files

    @property
    def tables(self) -> list[Table]:
        return list(self.logs.values())

    @property
    def label(self) -> str:
        return str(next(iter(self.logs)) if len(self.logs) == 1 else self.location)

    def _open_logs(self) -> dict[Stream, Table]:
        candidates = self._named(_LOG)
        folders = sorted({str(each).rpartition("/")[0] for each in candidates if each.name.startswith(_LOG[0])})
        if len(folders) > 1 and (self.location.is_file() or self.location.is_folder()):
            raise InputError(f"{self.location} holds several data sets. Give one: {', '.join(folders)}.")

        others = [each for each in _tables(self.found) if each not in (*candidates, *self._named(_HISTORY))]
        logs = self._fitting(candidates, are_named=True)
        if logs and not any(map(is_mind, logs.values())):
            return logs | self._fitting([each for each in others if events.is_file_of_showings(each.name)])
        if logs:
            return logs

        unnamed = [each for each in others if each not in self._named(articles.FILE_NAMES)]
        logs = self._fitting(unnamed) or self._fitting([each for each in others if each not in unnamed])
        if len({_family(each) for each in logs}) > 1 and len({tuple(each.header) for each in logs.values()}) > 1:
            raise InputError(f"{self.location} holds several logs. Give one: {', '.join(map(str, logs))}.")
        # A file that lacks a column is still opened as the log, so that the message says which.
        suspects = candidates or [each for each in unnamed if not self._has_articles(each)] or self._beside(_LOG)
        if not (logs or suspects):
            raise InputError(f"There are no clicks at {self.location}. {WHAT_A_LOG_IS}")
        return logs or {each: self._open(each) for each in suspects}

    def _open(self, stream: Stream) -> Table:
        return self.context.table(stream, (*events.ROLES, *mind.ROLES, *ebnerd.ROLES), mind.FIELDS)

    def _fitting(self, streams: Sequence[Stream], are_named: bool = False) -> dict[Stream, Table]:
        """Opens those that have a log's columns. Another part of the same series is never left out in silence."""
        logs = {}
        for stream in streams:
            try:
                table = self._open(stream)
            except InputError:
                continue
            is_behaviors = is_mind(table) and (stream.name.startswith(_LOG[0]) or _is_behaviors(table))
            if is_behaviors or is_ebnerd(table) or self._has(table, events.ROLES):
                logs[stream] = table
        families = set(map(_family, logs))
        for stream in streams:
            if logs and stream not in logs and _family(stream) in families:
                logs[stream] = self._open(stream)
            elif logs and stream not in logs and are_named:
                self.context.warn(f"{stream} is left alone, as it is no table of users, items and times.")
        return {stream: logs[stream] for stream in streams if stream in logs}

    def _has(self, table: Table, roles: Sequence[Role]) -> bool:
        """Tells whether a table has a column, or several, for each required role."""
        required = [Role(role.name, role.usual, True, True, role.rarer) for role in roles if role.required]
        try:
            assign(table.header, required, self.context.options.columns, table.place.file)
        except InputError:
            return False
        return True

    def _has_articles(self, stream: Stream) -> bool:
        try:
            return self._has(self.context.table(stream, articles.ROLES, articles.MIND_FIELDS), articles.ROLES)
        except InputError:
            return False

    def articles(self) -> list[Stream]:
        """Returns the files of articles: those named so, the log if it has titles, or the one other such table."""
        named = self._named(articles.FILE_NAMES)
        if not self.location.is_folder() and len(self.logs) > 1:
            named += [each for log in self.logs for each in self._beside(articles.FILE_NAMES, log)]
        named = named or self._beside(articles.FILE_NAMES) or neighbours(_place(self.found[0]).parent, "articles.")
        named = [each for each in _tables(named) if each not in self.logs]
        fitting = named if len(named) == 1 else list(filter(self._has_articles, named))
        if fitting:
            return [each for each in named if _family(each) in map(_family, fitting)]
        if not is_mind(self.tables[0]) and self._has(self.tables[0], articles.ROLES_IN_A_LOG):
            return list(self.logs)

        stem = next(iter(self.logs)).name.partition(".")[0]
        others = [each for each in _tables(self.found + self._beside((f"{stem}.",))) if each not in self.logs]
        others = list(filter(self._has_articles, others))
        if len(set(map(_family, others))) > 1:
            raise InputError(f"{', '.join(map(str, others))} could each hold the articles. Give --articles PATH.")
        return others or named

    def histories(self) -> list[Stream]:
        near = [each for log in self.logs for each in self._beside(_HISTORY, log)]
        return _tables(self._named(_HISTORY) + near)

    def _beside(self, starts: tuple[str, ...], stream: Stream | None = None) -> list[Stream]:
        near = self.context.without_skipped_rows(neighbours(_place(stream or self.found[0]), *starts))
        return [each for each in near if str(each) not in map(str, self.found)]

    def _named(self, starts: tuple[str, ...]) -> list[Stream]:
        """Picks the files whose name begins with one of `starts`.

        A file whose own name tells nothing goes by the name of its folder, as in a folder of parts.
        """
        root = self.location.path.lower() if self.location.is_folder() else None

        def is_named(stream: Stream) -> bool:
            if stream.name.startswith((*_LOG, *articles.FILE_NAMES, *_HISTORY)):
                return stream.name.startswith(starts)
            return bool(root) and any(name.startswith(starts) for name in stream.path[len(root or "") :].split("/"))

        return list(filter(is_named, self.found))


def _is_behaviors(table: Table) -> bool:
    """Tells MIND's impressions from any other table of five columns that has no known header."""
    if table.has_header:
        return True
    rows = table.cut({"time": 2, "candidates": 4}, 1000).first_rows()
    return len(rows) > 0 and rows["time"].str.contains(r"^\d").any() and rows["candidates"].str.contains(r"\w").any()


def _place(stream: Stream) -> Location:
    return stream.file / stream.member if stream.member else stream.file


def _tables(streams: Sequence[Stream]) -> list[Stream]:
    """Leaves out pictures and the like, and any file that is listed twice. A single file always counts."""
    distinct = list({(each.file.path, each.member): each for each in streams}.values())
    return [each for each in distinct if len(distinct) == 1 or each.name.endswith(_ENDINGS) or "." not in each.name]


def _family(stream: Stream) -> str:
    """Returns what the names of a series of files have in common, such as `events` for events-1.csv."""
    return re.sub(r"[\W\d_]", "", stream.name.partition(".")[0]) + (".item" if stream.name.endswith(".item") else "")
