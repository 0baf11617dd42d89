"""Finds the model that a command's arguments name."""

from modeling.bundle import Kind
from serve.products.facts import KnowledgeUse
from workflows import environment
from workflows.products.knowledge import locate_knowledge
from workflows.stages.handle import ModelHandle


def find_model(
    model: str, kind: Kind | None = None, knowledge: str | None = None, *, batch: bool, int8: bool = False
) -> ModelHandle:
    """Finds a model of the given kind. A `batch` job fails without its knowledge, but a request does not."""
    models = environment.models()
    resolved = models.locate(model)
    if kind:
        resolved.require(kind)
    if knowledge or int8:
        resolved.require("kobe")
    use = KnowledgeUse(locate_knowledge(knowledge) if knowledge else None, required=batch)
    return ModelHandle(models, resolved.reference, resolved.kind, use, int8)
