"""Scores descriptions by what BLEU sees and by what it hides, beside baselines that write nothing new."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

import numpy as np
import polars as pl

from modeling import bundle as files
from modeling.kobe.inputs import ASPECT_NAMES
from modeling.kobe.product import ProductText
from modeling.kobe.writing.plain import plain_description
from modeling.scripts import is_chinese
from serve.predictors import Predictor
from serve.products.describer import Describer
from serve.products.descriptions import mostly_not_ok, quality_warnings
from serve.schemas import DescribeResponse
from workflows.errors import InputError
from workflows.products.answers import objection
from workflows.products.evaluation.judging import judged_counts, open_judge
from workflows.products.evaluation.scorer import DescriptionScorer, share, texts_of
from workflows.products.predict import describe_products
from workflows.products.readers.rows import LABELS, product_texts
from workflows.stages.scores import SAMPLES, Evaluation

_ABOVE_CHANCE = 1.1
_ASPECT_SLICES = 12
_AT_ONCE = 500
_EXAMPLES = 3
_OF_ONE_TEXT = ("_rate", "_coverage", "_capturing")  # The metrics with these endings need no reference.


def evaluate_descriptions(
    describer: Predictor,
    tables: Iterable[pl.DataFrame],
    source: str,
    bertscore: str | None = None,
    judge_name: str | None = None,
) -> Evaluation:
    """Describes every product of `tables`, and scores those texts and the baselines."""
    assert isinstance(describer, Describer)
    parts = [table for table in tables if len(table)]
    if not parts:
        raise InputError(f"{source} has no products. Give a file that holds data.")
    products = pl.concat(parts)
    judge = open_judge(judge_name or describer.config.judge, product_texts(products), describer.device)
    answers = list(describe_products(describer, products))
    scorer = DescriptionScorer(describer, products, answers, bertscore)
    titles = [product.source for product in scorer.products]
    outputs = texts_of(answers)

    baselines = {
        "shuffled_outputs": [outputs[at] for at in _with_other_titles(titles)],
        "title": titles,
        "plain_facts": list(map(plain_description, scorer.products)),
    }
    if describer.bundle.has(files.EXAMPLES):
        baselines = {"nearest_title": nearest_descriptions(titles, **describer.bundle.json(files.EXAMPLES))} | baselines
    scores = {"model": scorer.score_answers(answers)} | {name: scorer.score(texts) for name, texts in baselines.items()}
    others = {name: scores[name].metrics for name in baselines}

    leading = {name: scores["model"].metrics[name] for name in ("ok_rate", "fact_coverage")}
    if judge:
        judged = judged_counts(judge, scorer.products, outputs)
        leading |= {name: share(counts.sum(0).tolist()) for name, counts in judged.items()}
    if describer.is_instructed:
        leading["fallback_rate"] = fmean(any(each.fallback for each in answer.descriptions) for answer in answers)
    metrics = leading | scores["model"].metrics

    details: dict[str, Any] = {"products": len(outputs), "examples": _examples(scorer.products, answers)}
    details["ok_rate_lead"] = {name: scores["model"].lead_over(scores[name], "ok_rate") for name in baselines}
    if scorer.corpus:
        of_references = scorer.score(scorer.references).metrics
        details["bleu_signature"] = scorer.corpus.signature
        details["references"] = {name: value for name, value in of_references.items() if name.endswith(_OF_ONE_TEXT)}
    is_labelled = any(getattr(each, label) and label not in each.guessed for each in answers for label in LABELS)
    if is_labelled and not describer.is_instructed:
        unlabelled = products.with_columns(pl.lit(None, pl.String).alias(label) for label in LABELS)
        guessed = list(describe_products(describer, unlabelled))
        details["with_predicted_attributes"] = scorer.score_answers(guessed).metrics

    columns: dict[str, Sequence[str]] = {
        "title": titles,
        "output": outputs,
        "status": [answer.status for answer in answers],
    }
    if scorer.references:
        columns["reference"] = scorer.references
    if "nearest_title" in baselines:
        columns["nearest_title"] = baselines["nearest_title"]
    spread = np.linspace(0, len(titles) - 1, min(SAMPLES, len(titles)), dtype=int)
    samples = [{name: each[at] for name, each in columns.items()} | _evidence(answers[at]) for at in spread]

    intervals = {name: score.part(np.ones(len(titles), bool))["intervals"] for name, score in scores.items()}
    lengths = np.array([len(title) for title in titles])
    slices = {name: scores["model"].part(within) for name, within in _slices(answers, lengths).items()}
    warnings = _warnings(describer, answers, metrics, others["shuffled_outputs"])
    return Evaluation(metrics, others, details, samples, warnings, intervals, slices)


def _examples(products: Sequence[ProductText], answers: Sequence[DescribeResponse]) -> list[dict[str, Any]]:
    """Picks a few different products whose texts are ok and the model's own, for the console to offer."""
    good = {
        product.subject: product._asdict()
        for product, answer in zip(products, answers, strict=True)
        if answer.status == "ok" and not answer.descriptions[0].fallback
    }
    return list(good.values())[:: max(len(good) // _EXAMPLES, 1)][:_EXAMPLES]


def _evidence(answer: DescribeResponse) -> dict[str, list[str]]:
    """Lists what else a text was written from, and what the verifier found in it."""
    texts = answer.descriptions[:1]
    found = {
        "written_for": [f"{label.replace('_', ' ')}: {value}" for label in LABELS if (value := getattr(answer, label))],
        "facts": [f"{fact.entity}: {fact.text}".removeprefix(": ") for fact in answer.facts],
        "claims": [f"“{claim.text}”, from {claim.source}" for text in texts for claim in text.claims],
        "objections": [
            each
            for text in texts
            for each in [*(objection(claim.model_dump()) for claim in text.unsupported), *text.warnings]
        ],
    }
    return {name: lines for name, lines in found.items() if lines}


def _warnings(
    describer: Describer, answers: Sequence[DescribeResponse], metrics: dict[str, float], shuffled: dict[str, float]
) -> list[str]:
    """Lists what is wrong with the model. What is wrong with single texts shows in their status."""
    known = quality_warnings(describer.bundle)
    notes = Counter(
        warning
        for answer in answers
        for warning in answer.warnings
        if warning not in known and not any(warning in each.warnings for each in answer.descriptions)
    )
    warnings = mostly_not_ok(metrics["ok_rate"]) or known
    if metrics.get("fallback_rate", 0) > 0.5:
        warnings.append(
            f"{metrics['fallback_rate']:.0%} of the texts only state the facts. Try a larger model.backbone."
        )
    warnings += [f"{count:,} product(s): {note}" for note, count in notes.most_common(5)]
    if "bleu" in metrics and not describer.is_instructed and metrics["bleu"] <= shuffled["bleu"] * _ABOVE_CHANCE:
        warnings.append(
            f"BLEU is {metrics['bleu']:.2f}, and {shuffled['bleu']:.2f} with the outputs shuffled among the titles: "
            "the text follows the title no better than chance. Train for longer, or on more products."
        )
    return warnings


def _slices(answers: Sequence[DescribeResponse], lengths: np.ndarray) -> dict[str, np.ndarray]:
    """Returns a mask of the products for each slice that holds some of them, but not all."""
    has_facts = np.array([bool(each.facts) for each in answers])
    aspects = [each.aspect for each in answers]
    slices = {
        f"aspect_{ASPECT_NAMES.get(aspect, aspect)}": np.array([each == aspect for each in aspects])
        for aspect, _ in sorted(Counter(filter(None, aspects)).most_common(_ASPECT_SLICES))
    }
    slices |= {"with_facts": has_facts, "without_facts": ~has_facts}
    slices |= {"short_inputs": lengths <= np.median(lengths), "long_inputs": lengths > np.median(lengths)}
    return {name: within for name, within in slices.items() if within.any() and not within.all()}


def _with_other_titles(titles: list[str]) -> np.ndarray:
    """Returns a permutation that gives each row the output of another title, unless one title has most rows."""
    _, groups, sizes = np.unique(np.array(titles, object), return_inverse=True, return_counts=True)
    order = np.argsort(np.random.default_rng(0).permutation(len(sizes))[groups], kind="stable")
    partners = np.empty_like(order)
    partners[order] = np.roll(order, sizes.max())
    return partners


def nearest_descriptions(wanted: Sequence[str], sources: Sequence[str], descriptions: Sequence[str]) -> list[str]:
    """Returns, for each wanted text, the description of the most similar of `sources`.

    Similarity is by the TF-IDF of words and their pairs, or of characters and their pairs for Chinese.
    """
    from sklearn.feature_extraction.text import TfidfVectorizer  # It takes seconds to import.

    units = {"analyzer": "char"} if is_chinese(sources[:1000]) else {"token_pattern": r"\w+|[^\w\s]"}
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), **units)
    known = vectorizer.fit_transform(sources).T.tocsr()
    asked = vectorizer.transform(wanted)
    parts = ((asked[start : start + _AT_ONCE] @ known).toarray().argmax(1) for start in range(0, len(wanted), _AT_ONCE))
    return [descriptions[at] for part in parts for at in part]
