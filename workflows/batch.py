"""A predictor's answers for a reader's tables. Evaluation and `predict` share these."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from modeling.nrms.activity import Activity
from modeling.nrms.catalogue import Catalogue
from modeling.nrms.ranker import Ranker
from modeling.rows import Ragged
from serve.products.describer import Describer
from serve.schemas import DescribeRequest, DescribeResponse
from workflows.readers.lists import article_rows, ragged, seconds
from workflows.readers.product_rows import product_texts

_PRODUCTS_AT_ONCE = 256


def activity_in(catalogue: Catalogue, impressions: pl.DataFrame, with_clicks: bool = False) -> Activity:
    labels = ragged(impressions["labels"].rechunk().to_arrow()).values if with_clicks else None
    return Activity.of_impressions(
        article_rows(impressions["candidates"], catalogue), seconds(impressions["time"]), labels
    )


def rank_impressions(ranker: Ranker, impressions: pl.DataFrame) -> Ragged:
    history, shown = (article_rows(impressions[name], ranker.catalogue) for name in ("history", "candidates"))
    return ranker.rank(history, shown, seconds(impressions["time"]))


def describe_products(describer: Describer, products: pl.DataFrame, **options: Any) -> Iterator[DescribeResponse]:
    for part in products.iter_slices(_PRODUCTS_AT_ONCE):
        labels = part.select("aspect", "user_category").to_dicts()
        requests = [
            DescribeRequest(**text._asdict(), **more, **options)
            for text, more in zip(product_texts(part), labels, strict=True)
        ]
        yield from describer.answer(requests, None if part["facts"].has_nulls() else part["facts"].to_list())
