"""The registry's versions of the served models, with the scores and reports that their runs recorded."""

import math
import threading
import time
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from pydantic import BaseModel, Field

from modeling.bundle import Kind
from serve.errors import NotFoundError, UnavailableError
from serve.registry.store import ModelStore

if TYPE_CHECKING:
    from serve.registry.client import Registry, Version

_NEWEST = 20
_FRESH_S = 2
_WAIT_S = 5


class Scores(BaseModel):
    metrics: dict[str, float] = Field(description="On its own validation data, which may differ between versions.")
    baselines: dict[str, dict[str, float]]


class ScoredVersion(Scores):
    name: str
    version: int
    kind: Kind
    aliases: list[str]
    created: str
    feed: Scores = Field(description="Those of a recommender's feed.")


class VersionList:
    """Lists the recent versions when called. One caller asks MLflow at a time, and the others share its answer."""

    def __init__(self, models: ModelStore, names: Iterable[str]) -> None:
        self._models = models
        self._names = sorted(names)
        self._asking = threading.Lock()
        self._asked_at = -math.inf
        self._versions: list[ScoredVersion] = []

    def __call__(self) -> list[ScoredVersion]:
        if not self._asking.acquire(timeout=_WAIT_S):
            raise UnavailableError("MLflow is slow to answer. Try again shortly.")
        try:
            if time.monotonic() - self._asked_at >= _FRESH_S:
                self._versions = [self._scored(version) for name in self._names for version in self._recent(name)]
                self._asked_at = time.monotonic()
            return self._versions
        finally:
            self._asking.release()

    def report(self, name: str, number: int) -> str:
        """Returns the report of a served model's version, as HTML."""
        versions = self._registry.versions(name) if name in self._names else []
        found = next((self._registry.runs.report(each.run_id) for each in versions if each.version == number), None)
        if not found:
            raise NotFoundError("There is no report of that version. GET /v1/versions lists the versions.")
        return found

    @cached_property
    def _registry(self) -> "Registry":
        return self._models.registry()

    def _recent(self, name: str) -> list["Version"]:
        """Lists a name's newest versions, and any older ones that have an alias."""
        newest_first = reversed(self._registry.versions(name))
        return [version for place, version in enumerate(newest_first) if place < _NEWEST or version.aliases]

    def _scored(self, version: "Version") -> ScoredVersion:
        run = self._registry.runs.record(version.run_id)
        return ScoredVersion(**vars(version), metrics=run.scores, baselines=run.baselines, feed=Scores(**run.feed))
