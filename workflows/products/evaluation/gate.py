"""Compares a candidate describer with the champion, on products that neither was trained on."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from serve.predictors import Predictor
from serve.products.describer import Describer
from workflows.products.evaluation.judging import judged_counts, judged_places, open_judge
from workflows.products.evaluation.scorer import DescriptionScorer, flagged, metric_of, share, texts_of
from workflows.products.predict import describe_products
from workflows.products.readers.rows import product_texts, split_keys
from workflows.products.titles import title_hashes, trained_titles
from workflows.stages.comparison import Comparison, compare
from workflows.terminal import note


def compare_describers(candidate: Predictor, champion: Predictor, tables: Iterable[pl.DataFrame]) -> list[Comparison]:
    """Compares the share of ok, the coverage of facts and the judge's verdicts, unless no product is new to both.

    BLEU rewards a model that invents as its references do, so it counts only if none of those is better.
    """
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
    hashes = title_hashes(split_keys(products))
    answers = [list(describe_products(each, products)) for each in (candidate, champion)]
    scorer = DescriptionScorer(candidate, products, answers[0])
    ours, theirs = (scorer.score_answers(each).counts for each in answers)

    def comparison(name: str) -> Comparison:
        return compare(name, metric_of(name), ours[name], theirs[name], hashes)

    comparisons = [comparison("ok_rate"), comparison("fact_coverage")]
    if any(each.fallback for answer in answers[0] + answers[1] for each in answer.descriptions):
        # A fallback is ok and states every fact, so a writer whose drafts all fail would win on those two alone.
        own = [
            flagged(answer.status == "ok" and not answer.descriptions[0].fallback for answer in each)
            for each in answers
        ]
        comparisons.append(compare("own_ok_rate", share, own[0], own[1], hashes))
    if judge := open_judge(candidate.config.judge or champion.config.judge, scorer.products, candidate.device):
        judged = [judged_counts(judge, scorer.products, texts_of(each))["judge_contradiction_rate"] for each in answers]
        sampled = hashes[judged_places(len(hashes))]
        comparisons.append(
            compare("judge_consistency", lambda counts: 1 - share(counts), judged[0], judged[1], sampled)
        )
    if "bleu" in ours and all(each.verdict != "better" for each in comparisons):
        comparisons.append(comparison("bleu"))
    return comparisons
