"""The Ray Serve application: one gateway, and one deployment for each model."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import ray.serve
from fastapi import FastAPI
from ray.exceptions import RayActorError
from ray.serve.exceptions import RayServeException
from ray.serve.handle import DeploymentHandle

from knowledge.address import Address
from modeling.bundle import Kind
from serve.errors import RequestError, UnknownModelError
from serve.facts import KnowledgeUse
from serve.http import BackendUnavailableError, create_app
from serve.models import Models, Reference
from serve.schemas import ModelCard

_MAX_BATCH = 32
_CARD_TIMEOUT_S = 5
# Ray Serve's default of 5 requests in flight would cap every batch at 5.
_OPTIONS: dict[str, Any] = {"max_ongoing_requests": 4 * _MAX_BATCH, "ray_actor_options": {"num_cpus": 0}}


class ModelReplica:
    def __init__(self, models: Models, model: str, start_with: str, knowledge: KnowledgeUse) -> None:
        from serve.live import LiveModel  # the gateway shares this module, and needs no torch

        self._model = LiveModel(models, model, start_with, knowledge)
        self._model.follow()

    async def card(self) -> ModelCard:
        return self._model.card

    async def answer(self, request: Any) -> Any:
        """A refusal is returned, not raised: Ray would log it as a failure and bury its message."""
        try:
            self._model.predictor.check(request)
        except RequestError as refusal:
            return refusal
        return await self._answer_batch(request)

    # No waiting: a batch is whatever arrived while the last one was being answered.
    @ray.serve.batch(max_batch_size=_MAX_BATCH, batch_wait_timeout_s=0)
    async def _answer_batch(self, requests: list[Any]) -> list[Any]:
        return await asyncio.to_thread(self._model.predictor.answer, requests)


@dataclass(frozen=True)
class _RemoteModel:
    handle: DeploymentHandle

    async def answer(self, request: Any) -> Any:
        answer = await _result(self.handle.answer.remote(request), timeout=None)
        if isinstance(answer, RequestError):
            raise answer
        return answer

    async def card(self) -> ModelCard:
        return await _result(self.handle.card.remote(), _CARD_TIMEOUT_S)


async def _result(call: Any, timeout: float | None) -> Any:
    try:
        async with asyncio.timeout(timeout):
            return await call
    except (TimeoutError, RayActorError, RayServeException):
        raise BackendUnavailableError("The model is starting or restarting. Try again shortly.") from None


class Gateway:
    def __init__(self, **handles: DeploymentHandle) -> None:
        self._backends: dict[Any, _RemoteModel] = {kind: _RemoteModel(handle) for kind, handle in handles.items()}

    def __serve_build_asgi_app__(self) -> FastAPI:
        return create_app(self._backends)


def application(models: Models, served: Mapping[Kind, str], knowledge: KnowledgeUse) -> ray.serve.Application:
    """A model that is named by an alias follows that alias."""
    replicas = {}
    for kind, model in served.items():
        located = models.locate(model).require(kind)
        follows = located.identity.version is not None and Reference.parse(model).alias is not None
        arguments = (models, model if follows else located.reference, located.reference, knowledge)
        replicas[str(kind)] = ray.serve.deployment(ModelReplica, name=kind, **_OPTIONS).bind(*arguments)
    return ray.serve.deployment(ray.serve.ingress()(Gateway), name="gateway", **_OPTIONS).bind(**replicas)


def build(arguments: dict[str, str]) -> ray.serve.Application:
    """For `serve deploy`. Its `args` are `nrms` and `kobe`, each a MODEL, and `knowledge`, a server's URL."""
    kinds: tuple[Kind, ...] = ("nrms", "kobe")
    served = {kind: arguments[kind] for kind in kinds if kind in arguments}
    if not served or set(arguments) - {*kinds, "knowledge"}:
        raise UnknownModelError(
            f"The args are {', '.join(arguments)}. Give nrms, kobe or both, and optionally knowledge."
        )
    place = Address.parse(arguments["knowledge"]) if "knowledge" in arguments else None
    return application(Models.from_environment(), served, KnowledgeUse(place))
