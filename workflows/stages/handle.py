"""A model that has been found but not loaded. It can travel to a Ray worker and be loaded there."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from modeling.bundle import Kind
from serve.predictors import Predictor, load_predictor
from serve.products.facts import KnowledgeUse
from serve.registry.store import Models
from workflows import environment
from workflows.products.knowledge import locate_knowledge

if TYPE_CHECKING:
    from workflows.cluster.preflight import Need


@dataclass(frozen=True)
class FoundModel:
    models: Models
    reference: str  # to one version, whatever happens to its aliases
    kind: Kind
    knowledge: KnowledgeUse
    int8: bool

    @classmethod
    def find(
        cls, model: str, kind: Kind | None = None, knowledge: str | None = None, *, batch: bool, int8: bool = False
    ) -> "FoundModel":
        models = environment.models()
        located = models.locate(model)
        located.require(kind or located.kind).require("kobe" if knowledge or int8 else located.kind)
        use = KnowledgeUse(locate_knowledge(knowledge) if knowledge else None, required=batch)
        return cls(models, located.reference, located.kind, use, int8)

    @property
    def needs(self) -> list["Need"]:
        """What a Ray worker must reach to load it. A server that is down only degrades a request."""
        from workflows.cluster.preflight import need_knowledge, need_model  # imports Ray

        place = self.knowledge.place
        vital = self.knowledge.required or isinstance(place, Path)
        return [need_model(self.reference), *([need_knowledge(place)] if place and vital else [])]

    def load(self) -> Predictor:
        located = self.models.locate(self.reference)
        return load_predictor(located.folder, located.identity, self.knowledge, self.int8)
