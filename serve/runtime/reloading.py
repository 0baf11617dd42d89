"""A model that follows its alias. A new version is loaded on the side, and takes over only if it works."""

import math
import threading
import time
from collections.abc import Callable
from typing import Any

from serve.errors import RegistryError, UnknownModelError
from serve.predictors import load_predictor
from serve.products.facts import KnowledgeUse
from serve.registry.references import Reference
from serve.registry.store import ModelStore
from serve.runtime.logs import logger
from serve.schemas import ModelCard

POLL_S = 2
_RETRY_BROKEN_S = 60  # its download may only have been unlucky


class HotReloader:
    def __init__(
        self,
        models: ModelStore,
        model: str,
        start_with: str,
        knowledge: KnowledgeUse,
        int8: bool = False,
        install: Callable[[Any], Any] = lambda predictor: predictor,
    ) -> None:
        """`start_with` is a version of `model` that is known to work, in case the alias no longer points at one.

        `install` makes each loaded predictor into what is served.
        """
        self._install = install
        self._models, self._knowledge, self._int8 = models, knowledge, int8
        self._alias = Reference.parse(model) if model != start_with else None
        self._broken, self._retry_at = "", -math.inf
        self._problem: str | None = None
        self.predictor: Any = self._load(start_with)
        if self._alias:
            self._registry = models.registry()
            self.refresh()

    @property
    def card(self) -> ModelCard:
        card: ModelCard = self.predictor.card
        return card.model_copy(update={"problem": self._problem}) if self._problem else card

    def follow(self) -> None:
        def poll() -> None:
            while True:
                time.sleep(POLL_S)
                self.refresh()

        if self._alias:
            threading.Thread(target=poll, daemon=True).start()

    def refresh(self) -> None:
        assert self._alias
        try:
            version = self._registry.find(self._alias)
        except (RegistryError, UnknownModelError) as error:
            return self._report(f"Cannot follow the alias: {error}")
        reference = f"{version.name}/{version.version}"
        if version.version == self.predictor.identity.version:
            self._problem = None
        elif reference != self._broken or time.monotonic() >= self._retry_at:
            try:
                self._models.locate(reference).require(self.predictor.card.kind)
                # One assignment: a batch that has begun finishes on the predictor that it began with.
                self.predictor, self._problem = self._load(reference), None
            except Exception as error:  # whatever is wrong with the new version, the old one goes on
                self._broken, self._retry_at = reference, time.monotonic() + _RETRY_BROKEN_S
                self._report(f"{reference} did not load, so the version before it stays: {error}")
        return None

    def _load(self, reference: str) -> Any:
        resolved = self._models.locate(reference)
        predictor = self._install(load_predictor(resolved.folder, resolved.identity, self._knowledge, self._int8))
        for warning in predictor.warm_up():
            logger.warning(warning)
        return predictor

    def _report(self, problem: str) -> None:
        if problem != self._problem:
            logger.warning(problem)
        self._problem = problem
