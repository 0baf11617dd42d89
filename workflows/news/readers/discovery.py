"""Opens a click log of any format, with its articles."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce

import polars as pl

from workflows.errors import InputError
from workflows.files.chunks import Chunk, Dataset, digest_of
from workflows.files.context import ReadContext
from workflows.news.readers import ebnerd, mind, own_log, server_log
from workflows.news.readers.articles import Articles, open_articles, read_articles
from workflows.news.readers.log_files import WHAT_A_LOG_IS, LogFiles, is_ebnerd, is_mind
from workflows.stages.data import Data

_FILES_PER_LOG = 2**16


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

    files = LogFiles.find(path, context)
    label, tables = files.label, files.tables
    streams = [] if named or not needs_articles else files.articles()

    def catalogue(with_times: bool) -> Articles:
        if named:
            return open_articles(named, context, with_times)
        if needs_articles and not streams and not is_ebnerd(tables[0]):
            raise InputError(f"There are no articles beside {label}. {WHAT_A_LOG_IS} Or give --articles PATH.")
        return read_articles(streams, context, with_times, in_log=any(each in files.logs for each in streams))

    if is_ebnerd(tables[0]):
        rows = ebnerd.open_log(label, files.logs, files.histories(), context)
        return ClickLog(ebnerd.NAME, rows, catalogue(with_times=False))
    if is_mind(tables[0]):
        return ClickLog(mind.NAME, mind.open_log(label, tables, context), catalogue(with_times=False))
    try:
        return ClickLog(*own_log.open_log(label, tables, catalogue, context))
    except InputError:
        if not context.understood.sample:  # `check` shows the articles even if the log cannot be read.
            with suppress(InputError):
                catalogue(with_times=False)
        raise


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
