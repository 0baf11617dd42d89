"""Scores any texts as descriptions of one list of products."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
import polars as pl

from modeling.kobe.guard.lexicon import fold
from modeling.kobe.guard.prose import repeats
from modeling.kobe.metrics import BertScore, Scorer, bleu_of
from modeling.kobe.verifier.verifier import CAUTIOUS, Verifier
from modeling.nrms.catalogue import tiebreaks
from serve.products.describer import Describer
from serve.schemas import DescribeResponse
from workflows.products.readers.rows import LABELS, product_texts
from workflows.stages.comparison import compare
from workflows.stages.scores import interval

# For each metric, a table with a row of counts for each product. Apart from BLEU's, they are a part and its whole.
Counts = dict[str, np.ndarray]


def share(counts: Sequence[Any]) -> float:
    return counts[0] / (counts[1] or 1)


def metric_of(name: str) -> Any:
    """Returns the function that turns a metric's total counts into its score."""
    return bleu_of if name == "bleu" else share


def flagged(flags: Iterable[object]) -> np.ndarray:
    return np.array([[bool(flag), 1] for flag in flags], float)


def texts_of(answers: Iterable[DescribeResponse]) -> list[str]:
    return [answer.descriptions[0].text if answer.descriptions else "" for answer in answers]


@dataclass(frozen=True)
class Scores:
    """The metrics of one text for each product, with the counts by which any subset can be scored."""

    metrics: dict[str, float]
    counts: Counts
    title_hashes: np.ndarray

    def lead_over(self, other: "Scores", metric: str) -> list[float] | None:
        """Returns the 95% interval of the difference from other texts, or None if there are too few products."""
        return compare(metric, metric_of(metric), self.counts[metric], other.counts[metric], self.title_hashes).lead

    def part(self, within: np.ndarray) -> dict[str, Any]:
        """Returns the scores of the products that the mask `within` selects, with intervals."""
        counts = {name: each[within] for name, each in self.counts.items()}
        hashes = self.title_hashes[within]
        return {
            "products": int(within.sum()),
            "metrics": {name: metric_of(name)(each.sum(0).tolist()) for name, each in counts.items()},
            "intervals": {name: interval(metric_of(name), each, hashes) for name, each in counts.items()},
        }


class DescriptionScorer:
    """Scores texts against their products' rows, and against the references if every product has one.

    `answers` are the model's own, whose encyclopedia entries any text may cite.
    """

    def __init__(
        self,
        describer: Describer,
        products: pl.DataFrame,
        answers: Sequence[DescribeResponse],
        bertscore: str | None = None,
    ) -> None:
        self.products = product_texts(products)
        self.references = [] if products["description"].has_nulls() else products["description"].to_list()
        self.corpus = Scorer(self.references) if self.references else None
        self._bertscore = BertScore(bertscore, describer.device) if bertscore and self.references else None
        self._verifiers = [
            Verifier(product, describer.guard.lexicon, [(fact.entity, fact.text) for fact in answer.facts], CAUTIOUS)
            for product, answer in zip(self.products, answers, strict=True)
        ]
        self._classifiers = {label: describer.classifiers.get(f"description.{label}") for label in LABELS}
        self._labels = {label: products[label].to_list() for label in LABELS}
        self._title_hashes = tiebreaks(product.source for product in self.products)

    def score_answers(self, answers: Sequence[DescribeResponse]) -> Scores:
        """Scores a model's answers, whose own status says which are ok."""
        return self.score(texts_of(answers), flagged(answer.status == "ok" for answer in answers))

    def score(self, texts: Sequence[str], is_ok: np.ndarray | None = None) -> Scores:
        counts = self._counts(texts) | ({} if is_ok is None else {"ok_rate": is_ok})
        metrics = {name: share(each.sum(0).tolist()) for name, each in counts.items()} | self._shares(texts)
        if self.corpus:
            counts["bleu"] = self.corpus.bleu_counts(texts)
            metrics |= self.corpus.all(texts)
        if self._bertscore:
            metrics["bertscore"] = self._bertscore.mean(texts, self.references)
        return Scores(metrics, counts, self._title_hashes)

    def _counts(self, texts: Sequence[str]) -> Counts:
        pairs = list(zip(self._verifiers, texts, strict=True))
        verdicts = [verifier.verify(text) for verifier, text in pairs]
        covered = [verifier.coverage(text) for verifier, text in pairs]
        return {
            "ok_rate": flagged(
                verdict.passes and any(facts) and not verifier.row_faults
                for verdict, facts, verifier in zip(verdicts, covered, self._verifiers, strict=True)
            ),
            "fact_coverage": np.array([[sum(facts), len(facts)] for facts in covered], float),
            "unsupported_claim_rate": flagged(verdict.unsupported for verdict in verdicts),
            "unsupported_material_rate": flagged(
                any(claim.kind == "material" for claim in verdict.unsupported) for verdict in verdicts
            ),
            "repetition_rate": flagged(map(repeats, texts)),
        }

    def _shares(self, texts: Sequence[str]) -> dict[str, float]:
        shares = {
            "attribute_coverage": [
                fold(value) in folded
                for product, folded in zip(self.products, map(fold, texts), strict=True)
                for value in product.values
            ],
            **{f"{label}_capturing": self._captured(label, texts) for label in LABELS},
        }
        return {name: fmean(values) for name, values in shares.items() if values}

    def _captured(self, label: str, texts: Sequence[str]) -> list[bool]:
        """Tells, for each product whose label the classifier knows, whether it finds that label in the text."""
        classifier = self._classifiers[label]
        if not classifier:
            return []
        pairs = zip(self._labels[label], classifier.classify(texts), strict=True)
        return [wanted == found for wanted, found in pairs if wanted in classifier.labels]
