"""A model that has been found but not loaded. It can travel to a Ray worker and be loaded there."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from modeling.bundle import Kind
from serve.predictors import Predictor, load_predictor
from serve.products.facts import KnowledgeUse
from serve.registry.store import ModelStore
from workflows import environment
from workflows.products.knowledge import locate_knowledge

if TYPE_CHECKING:
    from workflows.cluster.preflight import NodeRequirement


@dataclass(frozen=True)
class ModelHandle:
    models: ModelStore
    reference: str  # to one version, whatever happens to its aliases
    kind: Kind
    knowledge: KnowledgeUse
    int8: bool

    @classmethod
    def find(
        cls, model: str, kind: Kind | None = None, knowledge: str | None = None, *, batch: bool, int8: bool = False
    ) -> "ModelHandle":
        models = environment.models()
        resolved = models.locate(model)
        resolved.require(kind or resolved.kind).require("kobe" if knowledge or int8 else resolved.kind)
        use = KnowledgeUse(locate_knowledge(knowledge) if knowledge else None, required=batch)
        return cls(models, resolved.reference, resolved.kind, use, int8)

    @property
    def requirements(self) -> list["NodeRequirement"]:
        """What a Ray worker must reach to load it. A server that is down only degrades a request."""
        from workflows.cluster.preflight import loadable_model, reachable_knowledge  # imports Ray

        place = self.knowledge.place
        vital = self.knowledge.required or isinstance(place, Path)
        return [loadable_model(self.reference), *([reachable_knowledge(place)] if place and vital else [])]

    def load(self) -> Predictor:
        resolved = self.models.locate(self.reference)
        return load_predictor(resolved.folder, resolved.identity, self.knowledge, self.int8)
