"""Compares a candidate describer with the champion, on products that neither was trained on."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from modeling.kobe.metrics import Scorer, bleu_of
from serve.predictors import Predictor
from serve.products.describer import Describer
from workflows.products.predict import describe_products
from workflows.products.readers.rows import product_texts, split_keys
from workflows.products.titles import title_hashes, trained_titles
from workflows.stages.comparison import Comparison, compare
from workflows.terminal import note


def compare_describers(candidate: Predictor, champion: Predictor, tables: Iterable[pl.DataFrame]) -> list[Comparison]:
    """Compares BLEU, unless no product is new to both."""
    assert isinstance(candidate, Describer)
    assert isinstance(champion, Describer)
    products = pl.concat(tables)
    trained = np.union1d(trained_titles(candidate.bundle), trained_titles(champion.bundle))
    sources = pl.Series([product.source for product in product_texts(products)], dtype=pl.String)
    is_known = np.isin(title_hashes(split_keys(products)), trained) | np.isin(title_hashes(sources), trained)
    if is_known.any():
        note(f"Leaving out {is_known.sum():,} of {len(products):,} products, which one of the models was trained on.")
    if is_known.all():
        return []

    products = products.filter(~is_known)
    scorer = Scorer(products["description"].to_list())

    def bleu_counts(describer: Describer) -> np.ndarray:
        answers = describe_products(describer, products)
        return scorer.bleu_counts([answer.descriptions[0].text if answer.descriptions else "" for answer in answers])

    return [compare("bleu", bleu_of, bleu_counts(candidate), bleu_counts(champion), title_hashes(split_keys(products)))]
