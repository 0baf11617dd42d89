"""Finds the products that a shop's export marks as not on sale."""

import polars as pl

from workflows.files.chunks import CHUNK_LINES, ROWS_PER_FILE
from workflows.files.columns import plain
from workflows.files.validation import RowValidator
from workflows.products.readers.discovery import Products

# These are the columns and values of Shopify, WooCommerce and Magento.
_HIDDEN = {
    "status": ["draft", "archived", "unlisted", "private", "disabled"],
    "published": ["false", "0", "-1"],
    "productonline": ["0", "2"],
}


def unpublished_rows(data: Products) -> set[int]:
    """Returns the `row` of each product that is a draft, archived or hidden."""
    rows: set[int] = set()
    for number, table in enumerate(data.originals):
        columns = {plain(name): at for at, name in enumerate(table.header) if plain(name) in _HIDDEN}
        is_hidden = [pl.col(name).str.strip_chars().str.to_lowercase().is_in(_HIDDEN[name]) for name in columns]
        for part in table.cut(columns, CHUNK_LINES).parts if columns else ():
            rows.update(part.read(RowValidator()).filter(pl.any_horizontal(is_hidden))["row"] + number * ROWS_PER_FILE)
    return rows
