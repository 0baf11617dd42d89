"""Scores descriptions by what BLEU sees and by what it hides, beside baselines that write nothing new."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean

import numpy as np
import polars as pl

from modeling import bundle as files
from modeling.kobe.bertscore import BertScore
from modeling.kobe.guard.claims import Evidence
from modeling.kobe.guard.lexicon import fold
from modeling.kobe.guard.prose import repeats
from modeling.kobe.metrics import Scorer
from serve.describer import Describer
from serve.schemas import DescribeResponse
from workflows.batch import describe_products
from workflows.checks.products import LABELS
from workflows.errors import InputError
from workflows.evaluation.nearest import nearest_descriptions
from workflows.evaluation.report import SAMPLES, Report
from workflows.readers.product_rows import product_texts

_ABOVE_CHANCE = 1.1


def evaluate_descriptions(
    describer: Describer, tables: Callable[[], Iterable[pl.DataFrame]], source: str, bertscore: str | None = None
) -> Report:
    if not (parts := [table for table in tables() if len(table)]):
        raise InputError(f"{source} has no products. Give a file that holds data.")
    products = pl.concat(parts)
    judge, answers = _Judge(describer, products, bertscore), list(describe_products(describer, products))
    titles, outputs = [product.source for product in judge.products], _texts(answers)
    baselines = {"shuffled_outputs": [outputs[at] for at in _with_other_titles(titles)], "title": titles}
    if describer.bundle.has(files.EXAMPLES):
        baselines = {"nearest_title": nearest_descriptions(titles, **describer.bundle.json(files.EXAMPLES))} | baselines
    metrics, others = judge.all(outputs), {name: judge.all(texts) for name, texts in baselines.items()}
    details = {
        "products": len(outputs),
        "bleu_signature": judge.scorer.signature,
        "references": judge.faults(judge.references),
    }
    if any(getattr(each, label) and label not in each.guessed for each in answers for label in LABELS):
        unlabelled = products.with_columns(pl.lit(None, pl.String).alias(label) for label in LABELS)
        details["with_predicted_attributes"] = judge.all(_texts(describe_products(describer, unlabelled)))
    notes = Counter(warning for answer in answers for warning in answer.warnings)
    warnings = [f"{count:,} product(s): {note}" for note, count in notes.most_common(5)]
    if metrics["bleu"] <= (shuffled := others["shuffled_outputs"]["bleu"]) * _ABOVE_CHANCE:
        warnings.append(
            f"BLEU is {metrics['bleu']:.2f}, and {shuffled:.2f} with the outputs shuffled among the titles: "
            "the text follows the title no better than chance. Train for longer, or on more products."
        )
    columns = {"title": titles, "output": outputs, "reference": judge.references}
    columns |= {name: texts for name, texts in baselines.items() if name == "nearest_title"}
    spread = np.linspace(0, len(titles) - 1, min(SAMPLES, len(titles)), dtype=int)
    return Report(
        metrics, others, details, [{name: each[at] for name, each in columns.items()} for at in spread], warnings
    )


def _texts(answers: Iterable[DescribeResponse]) -> list[str]:
    return [answer.descriptions[0].text if answer.descriptions else "" for answer in answers]


class _Judge:
    def __init__(self, describer: Describer, products: pl.DataFrame, bertscore: str | None) -> None:
        self.products, self.references = product_texts(products), products["description"].to_list()
        self.scorer, self._bertscore = Scorer(self.references), BertScore(bertscore) if bertscore else None
        self._evidence = [Evidence(describer.guard.lexicon, product) for product in self.products]
        self._classifiers = {label: describer.classifiers.get(f"description.{label}") for label in LABELS}
        self._labels = {label: products[label].to_list() for label in LABELS}

    def all(self, texts: Sequence[str]) -> dict[str, float]:
        meaning = {"bertscore": self._bertscore.mean(texts, self.references)} if self._bertscore else {}
        return self.scorer.all(texts) | meaning | self.faults(texts)

    def faults(self, texts: Sequence[str]) -> dict[str, float]:
        """The scores that need no reference."""
        claims = [evidence.unsupported(text) for evidence, text in zip(self._evidence, texts, strict=True)]
        shares = {
            "repetition_rate": list(map(repeats, texts)),
            "unsupported_claim_rate": list(map(bool, claims)),
            "unsupported_material_rate": [any(claim.kind == "material" for claim in each) for each in claims],
            "attribute_coverage": [
                fold(value) in folded
                for product, folded in zip(self.products, map(fold, texts), strict=True)
                for value in product.values
            ],
            **{f"{label}_capturing": self._captured(label, texts) for label in LABELS},
        }
        return {name: fmean(values) for name, values in shares.items() if values}

    def _captured(self, label: str, texts: Sequence[str]) -> list[bool]:
        if not (classifier := self._classifiers[label]):
            return []
        pairs = zip(self._labels[label], classifier.classify(texts), strict=True)
        return [wanted == found for wanted, found in pairs if wanted in classifier.labels]


def _with_other_titles(titles: list[str]) -> np.ndarray:
    """A permutation that gives each row the output of another title, unless one title has most rows."""
    _, groups, sizes = np.unique(np.array(titles, object), return_inverse=True, return_counts=True)
    order = np.argsort(np.random.default_rng(0).permutation(len(sizes))[groups], kind="stable")
    partners = np.empty_like(order)
    partners[order] = np.roll(order, sizes.max())
    return partners
