"""Scores a predictor, beside baselines, on the very answers that `predict` would write."""

from collections.abc import Callable, Iterable, Sequence

import polars as pl

from modeling.nrms.catalogue import Article
from serve.news.recommender import Recommender
from serve.predictors import Predictor
from workflows.news.evaluation.rankings import evaluate_rankings
from workflows.news.readers.articles import articles_in
from workflows.products.evaluation.descriptions import evaluate_descriptions
from workflows.stages.data import Data
from workflows.stages.scores import Evaluation
from workflows.terminal import tracked


def evaluate(predictor: Predictor, data: Data, bertscore: str | None = None) -> Evaluation:
    def tables() -> Iterable[pl.DataFrame]:
        return (chunk.read() for chunk in tracked(data.rows.chunks, "Scoring", len(data.rows.chunks)))

    return evaluate_tables(predictor, tables, data.rows.label, articles_in(data.articles), bertscore)


def evaluate_tables(
    predictor: Predictor,
    tables: Callable[[], Iterable[pl.DataFrame]],
    source: str,
    articles: Sequence[Article] = (),
    bertscore: str | None = None,
) -> Evaluation:
    """`tables` may be called more than once."""
    if isinstance(predictor, Recommender):
        return evaluate_rankings(predictor.ranker_with(articles), tables, source)
    return evaluate_descriptions(predictor, tables, source, bertscore)
