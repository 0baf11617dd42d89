"""Loads whichever predictor a bundle needs."""

from pathlib import Path

from safetensors import SafetensorError

from modeling.bundle import Bundle
from modeling.devices import best_device
from modeling.errors import BundleError
from serve.news.recommender import Recommender
from serve.products.describer import Describer
from serve.products.facts import KnowledgeUse
from serve.schemas import ModelId

Predictor = Recommender | Describer


def load_predictor(
    folder: Path, identity: ModelId, knowledge: KnowledgeUse | None = None, int8: bool = False
) -> Predictor:
    bundle = Bundle.open(folder)
    device = best_device()
    try:
        if bundle.kind == "nrms":
            return Recommender(bundle, identity, device)
        return Describer(bundle, identity, device, knowledge or KnowledgeUse(), int8)
    except (OSError, SafetensorError) as error:
        raise BundleError(f"The bundle {folder} cannot be loaded: {error}. Copy or train it again.") from None
