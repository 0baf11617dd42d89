"""Scores a predictor, beside baselines, on the very answers that `predict` would write."""

from collections.abc import Iterable

import polars as pl

from serve.predictors import Predictor
from serve.recommender import Recommender
from workflows.batch import ranker_for
from workflows.console import tracked
from workflows.evaluation.descriptions import evaluate_descriptions
from workflows.evaluation.rankings import evaluate_rankings
from workflows.evaluation.report import Report
from workflows.readers.articles import NO_ARTICLES
from workflows.readers.data import Data

__all__ = ["Report", "evaluate", "evaluate_tables"]


def evaluate(predictor: Predictor, data: Data) -> Report:
    chunks = tracked(data.rows.chunks, "Scoring", len(data.rows.chunks))
    return evaluate_tables(predictor, (chunk.read() for chunk in chunks), data.rows.label, data.articles)


def evaluate_tables(
    predictor: Predictor, tables: Iterable[pl.DataFrame], source: str, articles: pl.DataFrame = NO_ARTICLES
) -> Report:
    if isinstance(predictor, Recommender):
        return evaluate_rankings(ranker_for(predictor, articles), tables, source)
    return evaluate_descriptions(predictor, tables, source)
