"""What every model offers to the command line, the MLflow pyfunc and the server, and how one is loaded.

Stored MLflow models import `load_predictor` from here, and use `request_type`, `check` and `answer`.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from safetensors import SafetensorError

from modeling.bundle import Bundle, Kind
from modeling.errors import BundleError
from serve.products.facts import KnowledgeUse
from serve.schemas import ModelCard, ModelId, RequestBody

if TYPE_CHECKING:
    import torch


class Predictor(Protocol):
    """A loaded model that answers requests in batches."""

    @property
    def identity(self) -> ModelId: ...

    @property
    def request_type(self) -> type[RequestBody]: ...

    @property
    def card(self) -> ModelCard: ...

    def warm_up(self) -> list[str]:
        """Tries a request, so that the first real one is quick. Returns the warnings that every request would get."""

    def check(self, request: Any) -> None:
        """Raises RequestError if this model cannot answer the request."""

    def answer(self, requests: Sequence[Any]) -> Sequence[Any]:
        """Answers each request, in order."""


def load_predictor(
    folder: Path, identity: ModelId, knowledge: KnowledgeUse | None = None, int8: bool = False, use_gpu: bool = True
) -> Predictor:
    """Loads the bundle in a folder as a predictor of its kind. Only KOBE uses `knowledge` and `int8`."""
    import torch

    from modeling.devices import best_device
    from serve.cluster.cores import cores

    if torch.get_num_threads() > cores():  # torch does not heed a container's quota.
        torch.set_num_threads(cores())
    bundle = Bundle.open(folder)
    try:
        return _LOADERS[bundle.kind](bundle, identity, best_device(use_gpu), knowledge or KnowledgeUse(), int8)
    except (OSError, SafetensorError) as error:
        raise BundleError(f"The bundle {folder} cannot be loaded: {error}. Copy or train it again.") from None


# Each loader imports its own model, so that a process which holds none does not import torch.
def _load_recommender(
    bundle: Bundle, identity: ModelId, device: "torch.device", knowledge: KnowledgeUse, int8: bool
) -> Predictor:
    from serve.news.recommender import Recommender

    return Recommender(bundle, identity, device)


def _load_describer(
    bundle: Bundle, identity: ModelId, device: "torch.device", knowledge: KnowledgeUse, int8: bool
) -> Predictor:
    from serve.products.describer import Describer

    return Describer(bundle, identity, device, knowledge, int8)


_LOADERS: dict[Kind, Callable[[Bundle, ModelId, "torch.device", KnowledgeUse, bool], Predictor]] = {
    "nrms": _load_recommender,
    "kobe": _load_describer,
}
