"""Results, on stdout, for people and for scripts."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, redirect_stdout
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.table import Table

if TYPE_CHECKING:
    from workflows.evaluation.report import Report


def stdout_reserved() -> AbstractContextManager:
    """Ray and MLflow print now and then. Within this block that goes to stderr."""
    return redirect_stdout(sys.stderr)


def print_json(value: Any) -> None:
    print(json.dumps(value, ensure_ascii=False))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(f"{cell:.4f}" if isinstance(cell, float) else str(cell) for cell in row))
    Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 1000).print(table)


def print_scores(metrics: Mapping[str, float], baselines: Mapping[str, Mapping[str, float]]) -> None:
    scored = {"model": metrics, **baselines}
    print_table(["", *scored], ([metric, *(scores[metric] for scores in scored.values())] for metric in metrics))


def print_report(report: "Report") -> None:
    print_scores(report.metrics, report.baselines)
    if report.intervals:
        print()
        rows = ([name, _span(report.intervals[name]["auc"]), *each.values()] for name, each in report.variety.items())
        print_table(["", "auc, 95% interval", *report.variety["model"]], rows)
        print()
        rows = (
            [name, each["impressions"], each["metrics"]["auc"], _span(each["intervals"]["auc"])]
            for name, each in report.slices.items()
        )
        print_table(["slice", "impressions", "auc", "95% interval"], rows)
    if predicted := report.details.get("with_predicted_attributes"):
        print(f"\nWith the aspects and user categories that the model picks itself, BLEU is {predicted['bleu']:.2f}.")
    for sample in (each for each in report.samples[:3] if "output" in each):
        print("", *(f"{name:>13}: {text}" for name, text in sample.items()), sep="\n")
    if live := report.details.get("with_live_clicks"):
        print(f"\nWith earlier impressions' clicks counted, as a server counts them, AUC is {live['auc']:.4f}.")


def _span(interval: Sequence[float]) -> str:
    return "{:.3f} to {:.3f}".format(*interval)
