"""The routes that report on the log. Reading it competes with recommending, so a costly report is reused."""

import threading
import time
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from serve.db.experiments import ExperimentStore
from serve.errors import UnavailableError
from serve.experiments.results import Results, results_of
from serve.experiments.traffic import Traffic, traffic_of

if TYPE_CHECKING:
    from serve.news.newsroom import Newsroom  # Importing it would import torch.

T = TypeVar("T")

_CHEAP_S = 1
_REUSE = 20  # A report that took longer is reused for this many times as long.
_WAIT_S = 5


class LatestExperiment(BaseModel):
    experiment: Results | None = Field(description="The one that is running or ran last, as `experiment show` has it.")


class _Reports:
    """Makes one report at a time."""

    def __init__(self) -> None:
        self._making = threading.Lock()
        self._kept: dict[Hashable, tuple[float, Any]] = {}

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        if not self._making.acquire(timeout=_WAIT_S):
            raise UnavailableError("Another report is being made. Try again shortly.")
        try:
            until, report = self._kept.get(key, (0, None))
            if (start := time.monotonic()) >= until:
                report = make()
                if (took := time.monotonic() - start) > _CHEAP_S:
                    self._kept[key] = start + _REUSE * took, report
            return report
        finally:
            self._making.release()


def results_routes(newsroom: Callable[[], "Newsroom"]) -> APIRouter:
    routes = APIRouter(prefix="/v1/results")
    reports = _Reports()

    @routes.get("")
    def traffic(days: Annotated[int, Query(ge=1, le=90, description="Today counts as one.")] = 14) -> Traffic:
        """Click rates by day, arm, placement and version, and the age and coverage of what was shown."""
        database = newsroom().events.database
        return reports.get(days, lambda: traffic_of(database, days, *newsroom().catalogue.dates()))

    @routes.get("/experiment")
    def experiment() -> LatestExperiment:
        """The latest experiment's results."""
        database = newsroom().events.database
        if not (every := ExperimentStore(database).every()):
            return LatestExperiment(experiment=None)
        return LatestExperiment(experiment=reports.get(every[-1], lambda: results_of(every[-1], database)))

    return routes
