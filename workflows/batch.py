"""A predictor's answers for a reader's tables. Evaluation and `predict` share these."""

from collections.abc import Iterator

import polars as pl

from modeling.nrms.ranker import Ranker
from modeling.rows import Ragged
from serve.describer import Describer
from serve.recommender import Recommender
from serve.schemas import DescribeRequest, DescribeResponse
from workflows.readers.lists import article_rows
from workflows.readers.product_rows import product_texts

_PRODUCTS_AT_ONCE = 256


def ranker_for(recommender: Recommender, articles: pl.DataFrame) -> Ranker:
    return recommender.ranker_with(articles["id"].to_list(), articles["title"].to_list())


def rank_impressions(ranker: Ranker, impressions: pl.DataFrame) -> Ragged:
    return ranker.rank(*(article_rows(impressions[name], ranker.catalogue) for name in ("history", "candidates")))


def describe_products(describer: Describer, products: pl.DataFrame) -> Iterator[DescribeResponse]:
    for part in products.iter_slices(_PRODUCTS_AT_ONCE):
        labels = part.select("aspect", "user_category").to_dicts()
        requests = [
            DescribeRequest(**text._asdict(), **more) for text, more in zip(product_texts(part), labels, strict=True)
        ]
        yield from describer.answer(requests, None if part["facts"].has_nulls() else part["facts"].to_list())
