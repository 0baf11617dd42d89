"""The Ray Serve application: a gateway that also recommends, and a deployment that describes."""

import asyncio
import logging
import os
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import ray.serve
from fastapi import FastAPI
from ray.exceptions import RayActorError
from ray.serve.exceptions import RayServeException
from ray.serve.handle import DeploymentHandle
from sqlalchemy import URL

from knowledge.address import Address
from modeling.bundle import Kind
from serve.errors import RequestError, UnknownModelError
from serve.facts import KnowledgeUse
from serve.http import Backend, BackendUnavailableError, create_app
from serve.models import Models, Reference
from serve.newsroom.database import Database, database_url
from serve.schemas import ModelCard

_MAX_BATCH = 32
_WAIT_PER_COMPANION_S, _MAX_WAIT_S = 0.005, 0.03
_CARD_TIMEOUT_S = 5
_MAX_DECODING_THREADS = 8


def replica_options(variables: Mapping[str, str] | None = None) -> dict[str, Any]:
    actor: dict[str, Any] = {"num_cpus": 0, "runtime_env": {"env_vars": variables}} if variables else {"num_cpus": 0}
    # Ray Serve's default of 5 requests in flight would cap every batch at 5.
    return {"max_ongoing_requests": 4 * _MAX_BATCH, "ray_actor_options": actor}


@dataclass(frozen=True)
class _Plan:
    """What a replica needs to load a model and follow it."""

    models: Models
    model: str
    start_with: str
    knowledge: KnowledgeUse
    int8: bool


class _LocalModel:
    def __init__(self, plan: _Plan, install: Callable[[Any], Any] = lambda predictor: predictor) -> None:
        from serve.live import LiveModel  # a gateway without a recommender needs no torch

        self._model = LiveModel(plan.models, plan.model, plan.start_with, plan.knowledge, plan.int8, install)
        self._model.follow()

    async def card(self) -> ModelCard:
        return await asyncio.to_thread(lambda: self._model.card)

    async def answer(self, request: Any) -> Any:
        self._model.predictor.check(request)
        if isinstance(answer := await self._answer_batch(request), Exception):  # its own, and not its batch's
            raise answer
        return answer

    @ray.serve.batch(max_batch_size=_MAX_BATCH, batch_wait_timeout_s=0)
    async def _answer_batch(self, requests: list[Any]) -> list[Any]:
        """A lone request never waits. Under load they gather, since a batch costs little more than one of them."""
        wait = min(_WAIT_PER_COMPANION_S * (len(requests) - 1), _MAX_WAIT_S)
        self._answer_batch.set_batch_wait_timeout_s(wait)  # type: ignore[attr-defined]
        return await asyncio.to_thread(self._model.predictor.answer, requests)


class _Newsroom(_LocalModel):
    """The recommender, with the live catalogue and the log. Each version of the model gets a desk of its own."""

    def __init__(self, plan: _Plan, url: URL) -> None:
        from serve.newsroom.desk import REFRESH_S, Desk
        from serve.newsroom.items import ItemStore
        from serve.newsroom.log import Log

        database = Database.open(url)
        super().__init__(plan, partial(Desk, items=ItemStore(database), log=Log(database)))
        threading.Thread(target=self._follow, args=(REFRESH_S,), daemon=True).start()

    def desk(self) -> Any:
        return self._model.predictor

    def _follow(self, seconds: float) -> None:
        while True:
            time.sleep(seconds)
            try:
                self.desk().refresh()
            except Exception:  # a thread that ended would leave retracted articles in service
                logging.getLogger("ray.serve").exception("The catalogue could not be refreshed.")


class DescriberReplica(_LocalModel):
    def __init__(self, plan: _Plan) -> None:
        import torch

        torch.set_num_threads(min(len(os.sched_getaffinity(0)), _MAX_DECODING_THREADS))  # Ray would leave it one
        super().__init__(plan)

    async def answer(self, request: Any) -> Any:
        """A refusal is returned, not raised: Ray would log it as a failure and bury its message."""
        try:
            return await super().answer(request)
        except RequestError as refusal:
            return refusal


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
    """It holds the recommender itself, since a call to another replica would cost more than the answer does."""

    def __init__(self, nrms: _Plan | None, kobe: DeploymentHandle | None, database: URL) -> None:
        _let_a_direct_port_be_reused()
        self._backends: dict[Kind, Backend] = {}
        self._newsroom = _Newsroom(nrms, database) if nrms else None
        if self._newsroom:
            self._backends["nrms"] = self._newsroom
        if kobe:
            self._backends["kobe"] = _RemoteModel(kobe)

    def __serve_build_asgi_app__(self) -> FastAPI:
        return create_app(self._backends, self._newsroom.desk if self._newsroom else None)


def _let_a_direct_port_be_reused() -> None:
    """Ray binds a replica's own port without SO_REUSEADDR, so after a restart it would find it taken, and give up."""
    from ray.serve._private import http_util, replica

    def start(*arguments: Any, **options: Any) -> Any:
        options["enable_so_reuseport"] = True
        return http_util.start_asgi_http_server(*arguments, **options)

    replica.start_asgi_http_server = start


def application(
    models: Models,
    served: Mapping[Kind, str],
    knowledge: KnowledgeUse,
    int8: bool = False,
    gateway_variables: Mapping[str, str] | None = None,
) -> ray.serve.Application:
    """A model that is named by an alias follows that alias."""
    plans = {}
    for kind, model in served.items():
        located = models.locate(model).require(kind)
        follows = located.identity.version is not None and Reference.parse(model).alias is not None
        plans[kind] = _Plan(models, model if follows else located.reference, located.reference, knowledge, int8)
    describer = ray.serve.deployment(DescriberReplica, name="kobe", **replica_options())
    gateway = ray.serve.deployment(ray.serve.ingress()(Gateway), name="gateway", **replica_options(gateway_variables))
    kobe = describer.bind(plans["kobe"]) if "kobe" in plans else None
    return gateway.bind(plans.get("nrms"), kobe, database_url(models.home))


def build(arguments: dict[str, Any]) -> ray.serve.Application:
    """For `serve deploy`. Its `args` are `nrms` and `kobe`, each a MODEL, a `knowledge` URL, and `int8`."""
    kinds: tuple[Kind, ...] = ("nrms", "kobe")
    served = {kind: arguments[kind] for kind in kinds if kind in arguments}
    if not served or set(arguments) - {*kinds, "knowledge", "int8"}:
        raise UnknownModelError(
            f"The args are {', '.join(arguments)}. Give nrms, kobe or both, and optionally knowledge and int8."
        )
    place = Address.parse(arguments["knowledge"]) if "knowledge" in arguments else None
    return application(Models.from_environment(), served, KnowledgeUse(place), arguments.get("int8") in (True, "true"))
