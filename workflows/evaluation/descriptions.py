"""BLEU, chrF and distinct n-grams for a describer, for its own outputs shuffled, and for the bare titles."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
import polars as pl

from modeling.kobe.metrics import Scorer
from serve.describer import Describer
from workflows.batch import describe_products
from workflows.errors import InputError
from workflows.evaluation.report import SAMPLES, Report
from workflows.readers.product_rows import product_texts

_ABOVE_CHANCE = 1.1


def evaluate_descriptions(describer: Describer, tables: Iterable[pl.DataFrame], source: str) -> Report:
    titles: list[str] = []
    references: list[str] = []
    outputs: list[str] = []
    notes: Counter[str] = Counter()
    for products in tables:
        titles += [product.source for product in product_texts(products)]
        references += products["description"].to_list()
        for answer in describe_products(describer, products):
            outputs.append(answer.descriptions[0].text)
            notes.update(answer.warnings)
    if not outputs:
        raise InputError(f"{source} has no products. Give a file that holds data.")
    scorer = Scorer(references)
    metrics = scorer.all(outputs)
    shuffled = scorer.all([outputs[at] for at in _with_other_titles(titles)])
    warnings = [f"{count:,} product(s): {note}" for note, count in notes.most_common(5)]
    if metrics["bleu"] <= shuffled["bleu"] * _ABOVE_CHANCE:
        warnings.append(
            f"BLEU is {metrics['bleu']:.2f}, and {shuffled['bleu']:.2f} with the outputs shuffled among the titles: "
            "the text follows the title no better than chance. Train for longer, or on more products."
        )
    samples = [
        {"title": titles[at], "output": outputs[at], "reference": references[at]}
        for at in range(min(SAMPLES, len(titles)))
    ]
    details = {"products": len(outputs), "bleu_signature": scorer.signature}
    return Report(metrics, {"shuffled_outputs": shuffled, "title": scorer.all(titles)}, details, samples, warnings)


def _with_other_titles(titles: list[str]) -> np.ndarray:
    """A permutation that gives each row the output of another title, unless one title has most rows."""
    _, groups, sizes = np.unique(np.array(titles, object), return_inverse=True, return_counts=True)
    order = np.argsort(np.random.default_rng(0).permutation(len(sizes))[groups], kind="stable")
    partners = np.empty_like(order)
    partners[order] = np.roll(order, sizes.max())
    return partners
