"""Describes every product of a table."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from serve.products.describer import Describer
from serve.schemas import DescribeRequest, DescribeResponse
from workflows.products.readers.rows import product_texts

_PRODUCTS_AT_ONCE = 256


def describe_products(describer: Describer, products: pl.DataFrame, **options: Any) -> Iterator[DescribeResponse]:
    for part in products.iter_slices(_PRODUCTS_AT_ONCE):
        labels = part.select("aspect", "user_category").to_dicts()
        requests = [
            DescribeRequest(**text._asdict(), **more, **options)
            for text, more in zip(product_texts(part), labels, strict=True)
        ]
        yield from describer.answer(requests, None if part["facts"].has_nulls() else part["facts"].to_list())
