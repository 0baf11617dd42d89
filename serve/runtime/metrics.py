"""One replica's Prometheus metrics, and the page that has every replica's."""

from collections.abc import Callable, Iterable, Sequence
from types import SimpleNamespace
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, generate_latest
from prometheus_client.parser import text_string_to_metric_families

from modeling.bundle import Kind
from serve.schemas import DescribeResponse, ModelId, RecommendResponse

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
_SIZES = (1, 2, 4, 8, 16, 32, 64)
_GUARD_ACTIONS: dict[str, Callable[[DescribeResponse], bool]] = {
    "blocked": lambda answer: answer.was_guarded,
    "flagged": lambda answer: any(each.unsupported for each in answer.descriptions),
    "abstained": lambda answer: not answer.descriptions,
}


class Metrics:
    """One replica's counters, histograms and gauges."""

    def __init__(self, replica: str = "0", others: Callable[[], Iterable[str]] = tuple) -> None:
        """Registers the metrics. Calling `others` gives the other replicas' snapshots."""
        self._replica = replica
        self._others = others
        self._registry = CollectorRegistry()

        ours: dict[str, Any] = {"namespace": "copydesk", "registry": self._registry}
        by_route = ["replica", "method", "route", "status"]
        self._latency = Histogram("request_seconds", "Time to answer.", by_route, buckets=_SECONDS, **ours)
        self._batches = Histogram("batch_size", "Requests in a batch.", ["replica", "kind"], buckets=_SIZES, **ours)
        self._answers = Counter("answers", "Requests that a model answered.", ["replica", "kind"], **ours)
        self._fallbacks = Counter("fallbacks", "Recommendations that were a fallback.", ["replica"], **ours)
        by_arm = ["replica", "experiment", "arm"]
        self._impressions = Counter("impressions", "Logged answers in an experiment.", by_arm, **ours)
        self._clicks = Counter("clicks", "Clicks that named such an answer.", by_arm, **ours)
        self._guarded = Counter("guarded", "Answers in which the guard acted.", ["replica", "action"], **ours)
        self._load = Gauge("queue_load", "At 1, requests are refused.", ["replica", "kind"], **ours)
        self._version = Gauge("model_version", "In service. 0 is a folder.", ["replica", "kind", "name"], **ours)
        self._unlogged = Gauge("unlogged_answers", "Answers that could not be logged.", ["replica"], **ours)
        self._away = Gauge("database_problem", "1 while the database fails or stalls.", ["replica"], **ours)
        self._count_outcomes: dict[Kind, Callable[[Sequence[Any]], None]] = {
            "nrms": self._count_recommendations,
            "kobe": self._count_guard_actions,
        }

    def watch(self, kind: Kind, identity: Callable[[], ModelId], load: Callable[[], float]) -> None:
        """Reports a model's version and its queue's load, which are read whenever a snapshot is taken."""
        self._version.labels(self._replica, kind, identity().name).set_function(lambda: identity().version or 0)
        self._load.labels(self._replica, kind).set_function(load)
        self._count_answers(kind, [])  # A rate needs its counters from the start.

    def watch_database(self, problem: Callable[[], str | None], unlogged: Callable[[], int]) -> None:
        self._away.labels(self._replica).set_function(lambda: float(bool(problem())))
        self._unlogged.labels(self._replica).set_function(unlogged)

    def count_request(self, method: str, route: str, status: int, seconds: float) -> None:
        self._latency.labels(self._replica, method, route, status).observe(seconds)

    def count_click(self, experiment: str, arm: str) -> None:
        self._clicks.labels(self._replica, experiment, arm).inc()

    def count_batch(self, kind: Kind, answers: Sequence[Any]) -> None:
        if answers:
            self._batches.labels(self._replica, kind).observe(len(answers))
        self._count_answers(kind, [each for each in answers if not isinstance(each, Exception)])

    def _count_answers(self, kind: Kind, answers: Sequence[Any]) -> None:
        self._answers.labels(self._replica, kind).inc(len(answers))
        self._count_outcomes[kind](answers)

    def _count_recommendations(self, answers: Sequence[RecommendResponse]) -> None:
        self._fallbacks.labels(self._replica).inc(sum(bool(answer.fallback) for answer in answers))
        for answer in answers:
            if answer.arm and answer.impression_id:
                self._impressions.labels(self._replica, answer.experiment, answer.arm).inc()

    def _count_guard_actions(self, answers: Sequence[DescribeResponse]) -> None:
        for action, applies in _GUARD_ACTIONS.items():
            self._guarded.labels(self._replica, action).inc(sum(map(applies, answers)))

    def snapshot(self) -> str:
        """Returns this replica's metrics in Prometheus's text format."""
        return generate_latest(self._registry).decode()

    def page(self) -> bytes:
        """Merges every replica's metrics, since Prometheus wants each metric's samples under one heading."""
        merged: dict[str, Metric] = {}
        for snapshot in (self.snapshot(), *self._others()):
            for family in text_string_to_metric_families(snapshot):
                if family.name in merged:
                    merged[family.name].samples += family.samples
                else:
                    merged[family.name] = family
        wanted = [family for name, family in merged.items() if not name.endswith("_created")]
        return generate_latest(SimpleNamespace(collect=lambda: wanted))
