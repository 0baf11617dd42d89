"""Reads `--data approved`: the texts that were approved in the review queue, with the facts they were approved for."""

import json
from collections.abc import Iterator

import polars as pl

from workflows import environment
from workflows.errors import InputError
from workflows.files.chunks import Dataset
from workflows.files.context import ReadContext
from workflows.files.exchange import snapshot
from workflows.files.values import one_line
from workflows.products.readers.rows import PRODUCTS, sample_of

PATH = "approved"
NAME = "the approved texts"


def open_approved(context: ReadContext) -> Dataset:
    """Copies the texts to the storage, so that workers need no database and a run's data does not change."""
    table = pl.DataFrame(list(_rows()), PRODUCTS)
    if table.is_empty():
        raise InputError(
            f"There is no file {PATH}, and the database has no approved text. Approve some in the console, or set "
            "COPYDESK_DATABASE_URL or COPYDESK_HOME as they are for `copydesk serve`."
        )
    table = table.with_columns(one_line(table["description"]))
    context.understood.sample = context.understood.sample or sample_of(table)
    return context.dataset(PATH, NAME, [snapshot(PATH, table.iter_slices(context.chunk_lines), context.staging)])


def _rows() -> Iterator[dict]:
    from serve.db.descriptions import DescriptionStore  # Importing SQLAlchemy at the top would slow every `check`.

    with environment.database() as database:
        for text in DescriptionStore(database).all_approved():
            attributes = text.product.attributes
            yield {
                "id": text.item,
                "title": text.product.title,
                "attributes": json.dumps(attributes, ensure_ascii=False) if attributes else None,
                "description": text.text,
                "user_category": text.audience or None,
            }
