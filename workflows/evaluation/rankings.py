"""MIND's metrics for a recommender, for random order and for popularity."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from modeling.nrms.catalogue import UNKNOWN
from modeling.nrms.metrics import Tally, ranks_of
from modeling.nrms.ranker import Ranker
from modeling.rows import Ragged
from modeling.seeded import seeded_uniform
from workflows.errors import InputError
from workflows.evaluation.report import SAMPLES, Report
from workflows.readers.lists import impression_rows


def evaluate_rankings(ranker: Ranker, tables: Iterable[pl.DataFrame], source: str) -> Report:
    model, baselines = Tally(), {"random": Tally(), "popularity": Tally()}
    samples: list[dict[str, Any]] = []
    unknown = 0
    for impressions in tables:
        rows = impression_rows(impressions, ranker.catalogue)
        history, shown, labels = (rows.lists[name] for name in ("history", "candidates", "labels"))
        ranks = ranker.rank(history, shown)
        model.add(ranks, labels.values)
        chance = seeded_uniform(rows.numbers["row"][shown.owners], shown.positions)
        baselines["random"].add(ranks_of(shown.with_values(chance), shown.positions), labels.values)
        baselines["popularity"].add(ranker.rank(history.last(0), shown), labels.values)
        unknown += int((shown.values == UNKNOWN).sum())
        for at in range(min(SAMPLES - len(samples), len(rows))):
            samples.append(_sample(ranker, history, shown, ranks, labels, at))
    if not model.scored:
        raise InputError(f"No impression of {source} has both a click and a non-click. Give data that does.")
    metrics, margin = model.means(), model.auc_margin()
    warnings = [f"{unknown:,} candidates have no article, and were ranked last."] if unknown else []
    if metrics["auc"] - margin <= 0.5:
        warnings.append(
            f"AUC is {metrics['auc']:.3f} ± {margin:.3f}, which is no better than chance. "
            "Train on more clicks, or start from word vectors (data.word_vectors)."
        )
    details = {"impressions": model.scored, "left_out": model.left_out, "auc_margin": margin}
    return Report(metrics, {name: tally.means() for name, tally in baselines.items()}, details, samples, warnings)


def _sample(ranker: Ranker, history: Ragged, shown: Ragged, ranks: Ragged, labels: Ragged, at: int) -> dict[str, Any]:
    def titles(rows: np.ndarray) -> list[str]:
        return [ranker.catalogue.titles[row] for row in rows if row != UNKNOWN]

    return {
        "read_last": titles(history[at])[-5:],
        "ranked_first": titles(shown[at][np.argsort(ranks[at])])[:5],
        "clicked": titles(shown[at][labels[at] == 1]),
    }
