"""Keeps a model in step with its alias. A new version is loaded on the side, and takes over only if it works."""

import math
import threading
import time
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

from modeling.bundle import Kind
from serve.errors import RegistryError, UnknownModelError
from serve.predictors import Predictor, load_predictor
from serve.products.facts import KnowledgeUse
from serve.registry.references import Reference
from serve.registry.store import ModelStore
from serve.runtime.logs import logger
from serve.schemas import ModelCard

if TYPE_CHECKING:
    from serve.registry.client import Registry

POLL_S = 2
RETRY_BROKEN_S = 60  # A version that did not load may only have had an unlucky download.


@dataclass(frozen=True)
class ReplicaConfig:
    """What a replica needs to load a model and follow it."""

    kind: Kind
    models: ModelStore
    model: str
    start_with: str  # This version of `model` is known to work, in case the alias no longer points at one that does.
    knowledge: KnowledgeUse = field(default_factory=KnowledgeUse)
    int8: bool = False
    use_gpu: bool = False

    def load(self, reference: str) -> Predictor:
        resolved = self.models.locate(reference).require(self.kind)
        return load_predictor(resolved.folder, resolved.identity, self.knowledge, self.int8, self.use_gpu)


class ModelSlot(Protocol):
    """Holds the version of a model that is in service."""

    @property
    def predictor(self) -> Predictor: ...

    @property
    def problem(self) -> str | None:
        """Says what is wrong, if the model is answering from stale state."""

    def install(self, predictor: Predictor) -> list[str]:
        """Warms a version up, puts it into service and returns its warnings. If this raises, the old one stays."""


class PlainSlot:
    """The slot of a model that keeps nothing from one version to the next."""

    predictor: Predictor
    problem = None

    def install(self, predictor: Predictor) -> list[str]:
        warnings = predictor.warm_up()
        self.predictor = predictor  # A batch that has begun finishes on the predictor that it began with.
        return warnings


class HotReloader:
    """Loads the version that an alias points at into a slot."""

    def __init__(self, config: ReplicaConfig, slot: ModelSlot) -> None:
        self._config = config
        self._slot = slot
        self._alias = Reference.parse(config.model) if config.model != config.start_with else None
        self._broken = ""
        self._retry_at = -math.inf
        self._problem: str | None = None

        self._load(config.start_with)
        if self._alias:
            self.refresh()

    @cached_property
    def _registry(self) -> "Registry":
        return self._config.models.registry()

    @property
    def card(self) -> ModelCard:
        card = self._slot.predictor.card
        problem = self._problem or self._slot.problem
        return card.model_copy(update={"problem": problem}) if problem else card

    def follow(self) -> None:
        """Starts a thread that keeps calling `refresh`, if the model was named by an alias."""

        def poll() -> None:
            while True:
                time.sleep(POLL_S)
                self.refresh()

        if self._alias:
            threading.Thread(target=poll, daemon=True).start()

    def refresh(self) -> None:
        """Asks the registry once, and switches versions if the alias has moved."""
        assert self._alias
        try:
            version = self._config.models.located().get(self._config.model) or self._registry.find(self._alias)
        except (RegistryError, UnknownModelError) as error:
            self._report(f"Cannot follow the alias: {error}")
            return

        reference = f"{version.name}/{version.version}"
        if version.version == self._slot.predictor.identity.version:
            self._problem = None
        elif reference != self._broken or time.monotonic() >= self._retry_at:
            try:
                self._load(reference)
                self._problem = None
            except Exception as error:  # Whatever is wrong with the new version, the old one goes on.
                self._broken = reference
                self._retry_at = time.monotonic() + RETRY_BROKEN_S
                self._report(f"{reference} did not load, so the version before it stays: {error}")

    def _load(self, reference: str) -> None:
        for warning in self._slot.install(self._config.load(reference)):
            logger.warning(warning)

    def _report(self, problem: str) -> None:
        if problem != self._problem:
            logger.warning(problem)
        self._problem = problem
