"""What `--data` names, for either model."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from modeling.bundle import Kind
from workflows.files import chunks
from workflows.files.chunks import Dataset
from workflows.files.context import ReadContext, Table
from workflows.files.reading import Reading
from workflows.news.readers import server_log
from workflows.news.readers.articles import NO_ARTICLES
from workflows.news.readers.discovery import open_click_log
from workflows.products.readers.discovery import open_products
from workflows.storage import Location


@dataclass(frozen=True)
class Data:
    """Chunks of impressions have `row`, `impression`, `user`, `time`, `history`, `candidates` and `labels`.

    Chunks of products have `row`, `id`, `title`, `attributes`, `description`, `aspect`, `user_category` and `facts`.
    """

    format: str
    rows: Dataset
    digest: str  # of every file's bytes, and of how they are read
    articles: pl.DataFrame  # a click log's; empty for products
    tables: Sequence[Table] = ()  # a catalogue as it came, with all its columns


def open_data(
    kind: Kind, path: str, context: ReadContext, answers: bool = True, chunk_lines: int | None = None
) -> Data:
    """With `answers`, a row that lacks its clicks or its description is a bad one. No row has been screened yet."""
    reading, location = Reading(context, answers, chunk_lines or chunks.CHUNK_LINES), Location.parse(path)
    if kind == "kobe":
        name, rows, tables = open_products(location, reading)
        return Data(name, rows, rows.digest, NO_ARTICLES, tables)
    if server_log.is_named_by(path):
        name, rows, articles = server_log.open_log(path, reading)
    else:
        name, rows, articles = open_click_log(location, reading)
    return Data(name, rows, rows.digest + articles.digest, articles.table)


def screened_data(
    kind: Kind, path: str, context: ReadContext, answers: bool = True, chunk_lines: int | None = None
) -> Data:
    data = open_data(kind, path, context, answers, chunk_lines)
    context.screen(data.rows)
    return data
