"""Fills the report's HTML template, and escapes every value in it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import jinja2

from modeling.bundle import Kind
from modeling.scripts import is_chinese
from workflows.stages.report import meanings
from workflows.stages.report.charts import curve_chart, interval_chart
from workflows.stages.report.verdict import verdict
from workflows.stages.scores import Evaluation

_LABELS = {
    "auc": "AUC",
    "mrr": "MRR",
    "ndcg_at_5": "nDCG@5",
    "ndcg_at_10": "nDCG@10",
    "hit_at_10": "Hit rate at 10",
    "ok_rate": "Share that is ok",
    "judge_unentailed_rate": "Judge: clauses that do not follow",
    "judge_contradiction_rate": "Judge: texts that contradict",
    "bleu": "BLEU",
    "greedy_bleu": "BLEU of greedy search",
    "chrf": "chrF",
    "tfidf": "TF-IDF",
    "loss": "Validation loss",
    "train_loss": "Training loss",
    "output": "The model's text",
    "reference": "The shop's text",
    "with_live_clicks": "With earlier clicks counted, as on a server",
    "with_predicted_attributes": "When the model picks the aspect and the audience",
    "final": "Validation data",
    "test": "Test data",
}
_SHARES = ("_rate", "coverage", "_capturing", "hit_at_10")


@dataclass(frozen=True)
class RunSummary:
    """Everything that a run's report shows."""

    model: str
    kind: Kind
    main_metric: str
    row_name: str
    preset: str
    run_id: str
    settings: Mapping[str, str]
    warnings: Sequence[str]
    # A model that was made without training has none of these.
    curve: Sequence[Mapping[str, float]] = ()
    losses: Mapping[int, float] = field(default_factory=dict)  # These are the training losses of the logged steps.
    kept_epoch: int = 0  # It is 0 for the starting weights.
    evaluations: Mapping[str, Evaluation] = field(default_factory=dict)


def render(run: RunSummary) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("workflows.stages.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"label": _label, "score": _score, "language": _language}
    names = dict.fromkeys(name for epoch in run.curve for name in epoch)
    return templates.get_template("report.html").render(
        run=run,
        main=run.main_metric,
        curves={name: curve_chart(_by_epoch(run, name), "epoch", run.kept_epoch) for name in names},
        losses=curve_chart(run.losses, "step") if len(run.losses) > len(run.curve) else None,
        comparison=_comparison,
        verdict=verdict,
        meanings=meanings,
    )


def _by_epoch(run: RunSummary, name: str) -> dict[int, float]:
    return {number: epoch[name] for number, epoch in enumerate(run.curve, 1)}


def _comparison(metric: str, scored: Mapping[str, Mapping], intervals: Mapping[str, Mapping]) -> str:
    scores = {_label(name): (each[metric], intervals[name][metric]) for name, each in scored.items()}
    return interval_chart(scores, are_shares=metric.endswith(_SHARES))


def _label(name: str) -> str:
    return _LABELS.get(name) or name[:1].upper() + name[1:].replace("_", " ")


def _score(value: float, metric: str) -> str:
    if metric.endswith(_SHARES):
        return f"{value:.1%}"
    return f"{value:.2f}" if metric in ("bleu", "chrf") else f"{value:.3f}"


def _language(text: str) -> str:
    """Returns a text's language tag. Without one, a browser may draw Chinese with a Japanese font's forms."""
    return "zh-Hans" if is_chinese([text]) else "en"
