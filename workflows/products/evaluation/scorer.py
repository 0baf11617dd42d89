"""Scores any texts as descriptions of one list of products."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
import polars as pl

from modeling.kobe.guard.claims import Evidence
from modeling.kobe.guard.lexicon import fold
from modeling.kobe.guard.prose import repeats
from modeling.kobe.metrics import BertScore, Scorer, bleu_of
from modeling.nrms.catalogue import tiebreaks
from serve.products.describer import Describer
from workflows.products.readers.rows import LABELS, product_texts
from workflows.stages.scores import interval


@dataclass(frozen=True)
class Scores:
    """The metrics of one text for each product, with the counts by which any subset can be scored."""

    metrics: dict[str, float]
    bleu_counts: np.ndarray
    flags: dict[str, list[bool]]  # For each fault, this says which products have it.
    title_hashes: np.ndarray

    def part(self, within: np.ndarray) -> dict[str, Any]:
        """Returns the scores of the products that the mask `within` selects, with intervals."""
        scores = {"bleu": (bleu_of, self.bleu_counts[within])} | {
            name: (_share, np.column_stack([flags, np.ones(len(flags))])[within]) for name, flags in self.flags.items()
        }
        hashes = self.title_hashes[within]
        return {
            "products": int(within.sum()),
            "metrics": {name: score(counts.sum(0).tolist()) for name, (score, counts) in scores.items()},
            "intervals": {name: interval(score, counts, hashes) for name, (score, counts) in scores.items()},
        }


def _share(counts: Sequence[Any]) -> float:
    return counts[0] / counts[1]


class DescriptionScorer:
    """Scores texts against the products' references, and checks them for faults such as unsupported claims."""

    def __init__(self, describer: Describer, products: pl.DataFrame, bertscore: str | None) -> None:
        self.products = product_texts(products)
        self.references = products["description"].to_list()
        self.corpus = Scorer(self.references)
        self._bertscore = BertScore(bertscore) if bertscore else None
        self._evidence = [Evidence(describer.guard.lexicon, product) for product in self.products]
        self._classifiers = {label: describer.classifiers.get(f"description.{label}") for label in LABELS}
        self._labels = {label: products[label].to_list() for label in LABELS}
        self._title_hashes = tiebreaks(product.source for product in self.products)

    def score(self, texts: Sequence[str]) -> Scores:
        meaning = {"bertscore": self._bertscore.mean(texts, self.references)} if self._bertscore else {}
        metrics = self.corpus.all(texts) | meaning | self.faults(texts)
        return Scores(metrics, self.corpus.bleu_counts(texts), self._flags(texts), self._title_hashes)

    def faults(self, texts: Sequence[str]) -> dict[str, float]:
        """Returns the scores that need no reference."""
        shares = {
            **self._flags(texts),
            "attribute_coverage": [
                fold(value) in folded
                for product, folded in zip(self.products, map(fold, texts), strict=True)
                for value in product.values
            ],
            **{f"{label}_capturing": self._captured(label, texts) for label in LABELS},
        }
        return {name: fmean(values) for name, values in shares.items() if values}

    def _flags(self, texts: Sequence[str]) -> dict[str, list[bool]]:
        claims = [evidence.unsupported(text) for evidence, text in zip(self._evidence, texts, strict=True)]
        return {
            "repetition_rate": list(map(repeats, texts)),
            "unsupported_claim_rate": list(map(bool, claims)),
            "unsupported_material_rate": [any(claim.kind == "material" for claim in each) for each in claims],
        }

    def _captured(self, label: str, texts: Sequence[str]) -> list[bool]:
        """Tells, for each product whose label the classifier knows, whether it finds that label in the text."""
        classifier = self._classifiers[label]
        if not classifier:
            return []
        pairs = zip(self._labels[label], classifier.classify(texts), strict=True)
        return [wanted == found for wanted, found in pairs if wanted in classifier.labels]
