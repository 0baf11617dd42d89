"""Prints results on stdout, as tables for people or as JSON for scripts."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, redirect_stdout
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.table import Table

if TYPE_CHECKING:
    from workflows.stages.scores import Evaluation


def stdout_reserved() -> AbstractContextManager:
    """Sends whatever is printed within the block to stderr, since Ray and MLflow print now and then."""
    return redirect_stdout(sys.stderr)


def print_json(value: Any) -> None:
    print(json.dumps(value, ensure_ascii=False))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(f"{cell:.4f}" if isinstance(cell, float) else str(cell) for cell in row))
    width = None if sys.stdout.isatty() else 1000
    Console(markup=False, highlight=False, emoji=False, width=width).print(table)


def print_scores(metrics: Mapping[str, float], baselines: Mapping[str, Mapping[str, float]]) -> None:
    scored = {"model": metrics, **baselines}
    print_table(
        ["", *scored], ([metric, *(scores.get(metric, "-") for scores in scored.values())] for metric in metrics)
    )


def print_statuses(statuses: Mapping[str, int]) -> None:
    print("Texts: {ok:,} ok, {review:,} to review, {none:,} missing.".format(**statuses))


def print_feed(feed: Mapping[str, Any] | None) -> None:
    """Prints the feed's scores, if there are any, and a heading for those of given lists."""
    if not feed:
        return
    scored = {"model": feed["metrics"], **feed["baselines"]}
    rows: list[list[Any]] = [[metric, *(scores[metric] for scores in scored.values())] for metric in feed["metrics"]]
    rows.insert(1, ["95% interval", *(_span(feed["intervals"][name]["hit_at_10"]) for name in scored)])
    rows.append(
        ["median_age_hours", *("-" if age is None else f"{age:,.1f}" for age in feed["median_age_hours"].values())]
    )
    rows.append(["coverage", *feed["coverage"].values()])
    print(f"The feed, from the whole catalogue, for {feed['feeds']:,} visits:")
    print_table(["", *scored], rows)
    print("\nEach impression's own list, reordered:")


def print_evaluation(evaluation: "Evaluation") -> None:
    print_feed(evaluation.feed)
    print_scores(evaluation.metrics, evaluation.baselines)

    main = next(iter(evaluation.metrics))
    variety = evaluation.variety
    print()
    print_table(
        ["", f"{main}, 95% interval", *variety.get("model", {})],
        ([name, _span(each[main]), *variety.get(name, {}).values()] for name, each in evaluation.intervals.items()),
    )

    if evaluation.slices:
        unit = "impressions" if "impressions" in evaluation.details else "products"
        print()
        print_table(
            ["slice", unit, main, "95% interval"],
            (
                [name, each[unit], each["metrics"][main], _span(each["intervals"][main])]
                for name, each in evaluation.slices.items()
            ),
        )

    if predicted := evaluation.details.get("with_predicted_attributes"):
        print(f"\nWith the aspects and user categories that the model picks itself, {main} is {predicted[main]:.4f}.")
    for sample in evaluation.samples[:3]:
        if "output" in sample:
            print("", *(f"{name:>13}: {text}" for name, text in sample.items() if isinstance(text, str)), sep="\n")
    if live := evaluation.details.get("with_live_clicks"):
        print(f"\nWith earlier impressions' clicks counted, as a server counts them, AUC is {live['auc']:.4f}.")


def _span(interval: Sequence[float]) -> str:
    return "{:.3f} to {:.3f}".format(*interval)
