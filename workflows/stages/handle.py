"""A model that has been found but not loaded. It can travel to a Ray worker and be loaded there."""

from dataclasses import dataclass
from pathlib import Path

from modeling.bundle import Kind
from serve.predictors import Predictor, load_predictor
from serve.products.facts import KnowledgeUse
from serve.registry.store import ModelStore


@dataclass(frozen=True)
class ModelHandle:
    models: ModelStore
    reference: str  # It names one version, whatever happens to that version's aliases.
    kind: Kind
    knowledge: KnowledgeUse
    int8: bool
    use_gpu: bool = True

    def folder(self) -> Path:
        """Gives the bundle's folder on this machine, and downloads it if need be."""
        return self.models.locate(self.reference).folder

    def load(self) -> Predictor:
        resolved = self.models.locate(self.reference)
        return load_predictor(resolved.folder, resolved.identity, self.knowledge, self.int8, self.use_gpu)
