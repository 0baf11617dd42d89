"""Defines the table that every set of products becomes."""

import json
from typing import Any

import polars as pl

from modeling.kobe.product import ProductText
from workflows.files.context import SAMPLE_ROWS
from workflows.files.validation import Place, RowValidator
from workflows.files.values import MAX_ID, one_line

PRODUCTS = pl.Schema(
    {
        "row": pl.Int64(),
        "id": pl.String(),
        "title": pl.String(),
        "attributes": pl.String(),  # This holds a JSON object of strings.
        "description": pl.String(),
        "aspect": pl.String(),
        "user_category": pl.String(),
        "facts": pl.List(pl.String),
    }
)
MAX_TITLE = 2000

LABELS = ("aspect", "user_category")


def as_products(
    rows: pl.DataFrame, answers: bool, validator: RowValidator, place: Place, descriptions: Place
) -> pl.DataFrame:
    """Cleans the rows, rejects the bad ones, and returns the columns of `PRODUCTS`.

    With `answers`, a missing description makes a bad row, which is reported at the place `descriptions`.
    """
    rows = rows.with_columns(pl.lit(None, kind).alias(name) for name, kind in PRODUCTS.items() if name not in rows)
    rows = rows.with_columns(one_line(rows["title"]), one_line(rows["description"]))
    rows = rows.with_columns(pl.col("id", "title", "description", "aspect", "user_category").replace("", None))

    length = pl.col("title").str.len_chars().fill_null(0)
    rows = validator.reject(
        rows,
        place,
        (length > MAX_TITLE) | ((length == 0) & pl.col("attributes").is_null()),
        lambda row: (
            f"the title has {len(row['title'] or '')} characters, expected 1 to {MAX_TITLE}. Fix or remove the product."
        ),
    )
    too_long = pl.any_horizontal(pl.col("aspect", "user_category").str.len_chars() > MAX_ID)
    rows = validator.reject(rows, place, too_long, f"a label has more than {MAX_ID} characters. Check the columns.")
    if answers:
        cause = (
            "the product has no description. Add one, or use --preset instruct. `copydesk predict` does not need it."
        )
        rows = validator.reject(rows, descriptions, pl.col("description").is_null(), cause)
    return rows.select(PRODUCTS.names())


def product_texts(products: pl.DataFrame) -> list[ProductText]:
    """Returns each product's title and attributes, as the model takes them."""
    pairs = zip(products["title"].to_list(), products["attributes"].to_list(), strict=True)
    return [ProductText(title, attributes and json.loads(attributes)) for title, attributes in pairs]


def sample_of(products: pl.DataFrame) -> list[dict[str, Any]]:
    """Returns the first few products as `check` shows them."""
    first = products.head(SAMPLE_ROWS).select("title", "attributes", "description").to_dicts()
    return [each | {"attributes": json.loads(each["attributes"] or "{}")} for each in first]


def split_keys(products: pl.DataFrame) -> pl.Series:
    """Returns the keys by which products are held out: the title, or the attributes where there is none."""
    return products["title"].fill_null(products["attributes"])
