"""The interface between the routes and a model, and the backend for a model in the same process."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from modeling.bundle import Kind
from serve.errors import RequestError
from serve.predictors import Predictor
from serve.runtime.batching import Batcher
from serve.runtime.metrics import Metrics
from serve.schemas import ModelCard

CAPACITY: dict[Kind, int] = {"nrms": 256, "kobe": 64}  # Each replica queues this many plain requests.


class Backend(Protocol):
    """A model as the routes see it, wherever it runs."""

    async def answer(self, requests: Sequence[Any]) -> list[Any]:
        """Returns, for each request, its answer or its own exception."""

    async def card(self) -> ModelCard: ...


class LocalBackend:
    """A backend that batches requests for a model in this process."""

    def __init__(
        self,
        kind: Kind,
        predictor: Callable[[], Predictor],
        metrics: Metrics,
        card: Callable[[], ModelCard] | None = None,
    ) -> None:
        """Starts the batching thread. Calling `predictor` gives the version that is in service."""
        self._kind = kind
        self._predictor = predictor
        self._metrics = metrics
        self._card = card or (lambda: predictor().card)
        self._batcher = Batcher(self._answer_batch, CAPACITY[kind])
        metrics.watch(kind, lambda: predictor().identity, lambda: self.load)

    @property
    def load(self) -> float:
        return self._batcher.load

    async def card(self) -> ModelCard:
        return await asyncio.to_thread(self._card)

    async def answer(self, requests: Sequence[Any]) -> list[Any]:
        weight = sum(request.weight for request in requests)
        return await asyncio.wrap_future(self._batcher.submit(requests, weight))

    def _answer_batch(self, requests: Sequence[Any]) -> list[Any]:
        predictor = self._predictor()
        refusals = [_refusal(predictor, request) for request in requests]
        accepted = [request for request, refusal in zip(requests, refusals, strict=True) if not refusal]
        answers = predictor.answer(accepted) if accepted else []
        self._metrics.count_batch(self._kind, answers)
        in_turn = iter(answers)
        return [refusal or next(in_turn) for refusal in refusals]


def _refusal(predictor: Predictor, request: Any) -> RequestError | None:
    try:
        predictor.check(request)
    except RequestError as refusal:
        return refusal
    return None
