"""Reads `--data served`: the impressions that `copydesk serve` logged, with their clicks."""

import hashlib
import io
import re
import time
from contextlib import closing
from typing import Any

import polars as pl

from workflows import environment
from workflows.errors import InputError
from workflows.files.chunks import Dataset
from workflows.files.context import ReadContext
from workflows.files.exchange import ParquetSlice, gather
from workflows.files.text import staged
from workflows.files.validation import RowValidator
from workflows.news.readers.articles import NO_ARTICLES, Articles
from workflows.news.readers.impressions import IMPRESSIONS, as_impressions

NAME = "the server's log"

_PATH = re.compile(r"served(?::(?P<days>[0-9]{1,5}))?")


def is_named_by(path: str) -> bool:
    """Tells whether a path means the server's log. A folder of that name must be given as ./served."""
    return bool(_PATH.fullmatch(path))


def open_log(path: str, context: ReadContext) -> tuple[str, Dataset, Articles]:
    """Returns the format's name, the logged impressions and the articles.

    A snapshot goes to the storage, so that workers need no database and a run's data does not change.
    """
    from serve.db import export  # Importing SQLAlchemy at the top would slow every other `check`.
    from serve.db.engine import VARIABLE, Database, database_url

    days = path.partition(":")[2]
    since = time.time() - 86_400 * int(days) if days else 0

    digest = hashlib.sha256()
    slices = []
    rows = 0
    with closing(Database.open(database_url(environment.home()))) as database:
        for page in filter(None, export.labelled_impressions(database, since, context.chunk_lines)):
            buffer = io.BytesIO()
            _impressions(page, rows).write_parquet(buffer)
            content = buffer.getvalue()
            name = hashlib.sha256(content).hexdigest()
            file = staged(context.staging, name, [content])
            slices.append((ParquetSlice(file, start=0, end=len(content), rows=len(page)),))
            digest.update(name.encode())
            rows += len(page)
        if not rows:
            period = f" of the last {days} day(s)" if days else ""
            raise InputError(
                f"{database} has no impressions{period}. "
                f"Set {VARIABLE} or COPYDESK_HOME as they are for `copydesk serve`."
            )
        articles = export.articles(database)

    table = pl.DataFrame(articles, {**NO_ARTICLES.schema, "published_at": pl.Float64}, orient="row")
    table = table.with_columns(_moments("published_at"))
    dataset = context.dataset(path, NAME, [Dataset.of_parts(path, digest.hexdigest(), rows, slices, _read)])
    return NAME, dataset, Articles(hashlib.sha256(repr(articles).encode()).hexdigest(), table)


def _impressions(page: list[Any], first_row: int) -> pl.DataFrame:
    schema: dict[str, Any] = {name: IMPRESSIONS[name] for name in page[0]._fields} | {"time": pl.Float64}
    table = pl.DataFrame(dict(zip(schema, map(list, zip(*page, strict=True)), strict=True)), schema)
    return as_impressions(table.with_columns(_moments("time"), user=pl.lit("")).with_row_index("row", first_row))


def _moments(column: str) -> pl.Expr:
    """Converts a column of epoch seconds into times."""
    return (pl.col(column) * 10**6).round().cast(pl.Int64).cast(pl.Datetime("us"))


def _read(_: RowValidator, part: ParquetSlice) -> pl.DataFrame:
    return gather([part])
