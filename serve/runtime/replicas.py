"""What runs in Ray Serve's replicas: a gateway that also recommends, and a describer."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from fastapi import FastAPI
from ray.serve.handle import DeploymentHandle
from sqlalchemy import URL
from starlette.types import ASGIApp

from modeling.bundle import Kind
from serve.db.engine import Database
from serve.errors import DatabaseError, UnavailableError
from serve.http.app import Service, create_app
from serve.http.key import ApiKey
from serve.http.middleware.load_shedding import LoadShedding
from serve.products.facts import KnowledgeUse
from serve.registry.store import ModelStore
from serve.registry.versions import VersionList
from serve.runtime.backends import Backend, LocalBackend
from serve.runtime.logs import log_to_stderr, logger
from serve.runtime.metrics import Metrics
from serve.runtime.remote_backend import RemoteBackend
from serve.runtime.scaling import LOAD
from serve.runtime.shared_metrics import shared_metrics
from serve.schemas import ModelCard

_MAX_DECODING_THREADS = 8
_DECODING_NICENESS = 19


@dataclass(frozen=True)
class ReplicaConfig:
    """What a replica needs to load a model and follow it."""

    kind: Kind
    models: ModelStore
    model: str
    start_with: str
    knowledge: KnowledgeUse
    int8: bool

    def start(self, metrics: Metrics, install: Callable[[Any], Any] = lambda predictor: predictor) -> LocalBackend:
        from serve.runtime.reloading import HotReloader  # a gateway without a recommender needs no torch

        live = HotReloader(self.models, self.model, self.start_with, self.knowledge, self.int8, install)
        live.follow()
        return LocalBackend(self.kind, lambda: live.predictor, metrics, lambda: live.card)


class DescriberReplica:
    def __init__(self, config: ReplicaConfig) -> None:
        import torch

        log_to_stderr()
        torch.set_num_threads(min(len(os.sched_getaffinity(0)), _MAX_DECODING_THREADS))  # Ray would leave it one
        metrics = shared_metrics()
        os.nice(_DECODING_NICENESS)  # on shared cores, recommendations go first. The model's threads inherit it
        self._backend = config.start(metrics)

    async def answer(self, requests: Sequence[Any]) -> list[Any] | None:
        """None if it is full. Ray would log an exception as a failure."""
        try:
            return await self._backend.answer(requests)
        except UnavailableError:
            return None

    async def card(self) -> ModelCard:
        return await self._backend.card()

    async def record_autoscaling_stats(self) -> dict[str, float]:
        return {LOAD: self._backend.load}


class _Newsroom:
    """The recommender, with the live catalogue and the log. Each version of the model gets a desk of its own."""

    def __init__(self, config: ReplicaConfig, url: URL, metrics: Metrics) -> None:
        from serve.db.events import EventStore
        from serve.db.items import ItemStore
        from serve.news.online import REFRESH_S, OnlineRecommender

        database = Database.open(url)
        self.log = EventStore(database)
        self.backend = config.start(metrics, partial(OnlineRecommender, items=ItemStore(database), log=self.log))
        threading.Thread(target=self._follow, args=(REFRESH_S,), daemon=True).start()

    def _follow(self, seconds: float) -> None:
        while True:
            time.sleep(seconds)
            try:
                self.backend.predictor().refresh()
            except Exception:  # a thread that ended would leave retracted articles in service
                logger.exception("The catalogue could not be refreshed.")


class Gateway:
    """It holds the recommender itself, since a call to another replica would cost more than the answer does."""

    def __init__(
        self,
        nrms: ReplicaConfig | None,
        kobe: DeploymentHandle | None,
        database: URL,
        models: ModelStore,
        names: list[str],
        key: ApiKey | None,
    ) -> None:
        """`names` are those that the served models have in the registry."""
        log_to_stderr()
        metrics, desk = shared_metrics(), None
        _prepare_a_direct_port(metrics)
        backends: dict[Kind, Backend] = {}
        self._newsroom = _Newsroom(nrms, database, metrics) if nrms else None
        if self._newsroom:
            backends["nrms"], desk = self._newsroom.backend, self._newsroom.backend.predictor
        if kobe:
            backends["kobe"] = RemoteBackend(kobe)
        self._service = Service(backends, desk, metrics, VersionList(models, names), key)

    def __serve_build_asgi_app__(self) -> FastAPI:
        return create_app(self._service, echoes_id=False)

    async def record_autoscaling_stats(self) -> dict[str, float]:
        return {LOAD: self._newsroom.backend.load if self._newsroom else 0}

    def __del__(self) -> None:
        """Ray Serve calls this once the last request has been answered."""
        if newsroom := getattr(self, "_newsroom", None):
            with suppress(DatabaseError):
                newsroom.log.count_showings()


def _prepare_a_direct_port(metrics: Metrics) -> None:
    """Puts a door before a replica's own port, and lets it be reused: after a restart Ray would find it taken."""
    from ray.serve._private import http_util, replica

    def start(app: ASGIApp, *arguments: Any, **options: Any) -> Any:
        options["enable_so_reuseport"] = True
        return http_util.start_asgi_http_server(LoadShedding(app, metrics), *arguments, **options)

    replica.start_asgi_http_server = start
