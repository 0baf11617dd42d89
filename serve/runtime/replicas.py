"""The classes that run in Ray Serve's replicas: a gateway that also recommends, and a describer."""

import os
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from fastapi import FastAPI
from ray.serve.handle import DeploymentHandle
from sqlalchemy import URL

from modeling.bundle import Kind
from serve.cluster.cores import cores
from serve.db.engine import Database
from serve.db.in_service import report_in_service
from serve.errors import DatabaseError, DatabaseUrlError, UnavailableError
from serve.http.app import Service, create_app
from serve.http.key import ApiKey
from serve.http.public import PublicAccess
from serve.registry.store import ModelStore
from serve.registry.versions import VersionList
from serve.runtime.backends import Backend, LocalBackend
from serve.runtime.ingress import admit_for
from serve.runtime.logs import log_to_stderr, logger
from serve.runtime.metrics import Metrics
from serve.runtime.reloading import HotReloader, ModelSlot, PlainSlot, ReplicaConfig
from serve.runtime.remote_backend import RemoteBackend
from serve.runtime.scaling import LOAD
from serve.runtime.shared_metrics import shared_metrics
from serve.schemas import ModelCard, ModelId

if TYPE_CHECKING:
    from serve.news.newsroom import Newsroom

_MAX_DECODING_THREADS = 8
_DECODING_NICENESS = 19
_REFRESH_S = 0.25
_REPORT_EVERY_S = 60
_PROBE_EVERY_S = 1  # An idle gateway still finds out whether it could log.


class DescriberReplica:
    """Holds KOBE in a process of its own, so that decoding never delays a recommendation."""

    def __init__(self, config: ReplicaConfig) -> None:
        import torch

        log_to_stderr()
        torch.set_num_threads(min(cores(), _MAX_DECODING_THREADS))  # Ray would leave it one.
        metrics = shared_metrics()
        os.nice(_DECODING_NICENESS)  # On shared cores, recommendations go first. The model's threads inherit this.
        self._backend = _start_backend(config, PlainSlot(), metrics)

    async def answer(self, requests: Sequence[Any]) -> list[Any] | None:
        """Answers the requests, or returns None if the queue is full. Ray would log an exception as a failure."""
        try:
            return await self._backend.answer(requests)
        except UnavailableError:
            return None

    async def card(self) -> ModelCard:
        return await self._backend.card()

    async def record_autoscaling_stats(self) -> dict[str, float]:
        return {LOAD: self._backend.load}


class Gateway:
    """Answers HTTP. It holds the recommender itself, since a call to another replica would cost more than an answer."""

    # A gateway whose start failed is deleted too, so these have defaults.
    _newsroom: "Newsroom | None" = None
    _recommender: LocalBackend | None = None

    def __init__(
        self,
        nrms: ReplicaConfig | None,
        kobe: DeploymentHandle | None,
        database_url: URL,
        models: ModelStore,
        started_with: list[ModelId],
        key: ApiKey | None,
        loopback_only: bool,
        public: PublicAccess | None,
    ) -> None:
        log_to_stderr()
        metrics = shared_metrics()
        database = _open_database(database_url, is_vital=nrms is not None)

        backends: dict[Kind, Backend] = {}
        if nrms and database:
            from serve.news.newsroom import Newsroom  # A gateway without a recommender needs no torch.

            self._newsroom = Newsroom(database)
            self._recommender = _start_backend(nrms, self._newsroom, metrics)
            backends["nrms"] = self._recommender
            _start_newsroom(self._newsroom, nrms, metrics)
        if kobe:
            backends["kobe"] = RemoteBackend(kobe)
        if database and started_with:
            threading.Thread(target=_keep_reporting, args=(database, started_with, self._newsroom), daemon=True).start()

        self._service = Service(
            backends=backends,
            database=database,
            newsroom=self._newsroom,
            metrics=metrics,
            versions=VersionList(models, [each.name for each in started_with]),
            key=key,
            loopback_only=loopback_only,
            public=public,
        )
        admit_for(self._service)

    def __serve_build_asgi_app__(self) -> FastAPI:
        return create_app(self._service, echoes_id=False)

    async def record_autoscaling_stats(self) -> dict[str, float]:
        return {LOAD: self._recommender.load if self._recommender else 0}

    def __del__(self) -> None:
        """Stores the last impressions. Ray Serve calls this once the last request has been answered."""
        if self._newsroom:
            with suppress(DatabaseError):
                self._newsroom.log.write()
                self._newsroom.log.count_showings()


def _open_database(url: URL, is_vital: bool) -> Database | None:
    """Opens the database whichever models are served. Descriptions can be written without it."""
    try:
        return Database.open(url)
    except (DatabaseError, DatabaseUrlError, OSError) as error:
        if is_vital:
            raise
        logger.warning(f"Serving without the database: {error}")
        return None


def _start_backend(config: ReplicaConfig, slot: ModelSlot, metrics: Metrics) -> LocalBackend:
    reloader = HotReloader(config, slot)
    reloader.follow()
    return LocalBackend(config.kind, lambda: slot.predictor, metrics, lambda: reloader.card)


def _start_newsroom(newsroom: "Newsroom", config: ReplicaConfig, metrics: Metrics) -> None:
    from serve.runtime.experiments import ExperimentFollower

    ExperimentFollower(newsroom, config.load).follow()
    newsroom.on_click = metrics.count_click
    metrics.watch_database(lambda: newsroom.problem, lambda: newsroom.log.unlogged)
    for task in (_keep_refreshing, _keep_logging):
        threading.Thread(target=task, args=(newsroom,), daemon=True).start()


def _keep_refreshing(newsroom: "Newsroom") -> None:
    reported = None
    while True:
        time.sleep(_REFRESH_S)
        try:
            newsroom.refresh()
        except Exception:  # A thread that ended would leave retracted articles in service.
            logger.exception("The catalogue could not be refreshed.")
        if (problem := newsroom.problem) != reported:
            logger.warning(problem or "The database is back.")
            reported = problem


def _keep_logging(newsroom: "Newsroom") -> None:
    while True:
        newsroom.log.wait(_PROBE_EVERY_S)
        try:
            newsroom.log.write()
        except DatabaseError:
            time.sleep(_REFRESH_S)
        except Exception:
            logger.exception("Impressions could not be logged.")


def _keep_reporting(database: Database, started_with: list[ModelId], newsroom: "Newsroom | None") -> None:
    """Reports the versions that a new replica would load first, and the recommender that is in service."""
    while True:
        needed = [*started_with, newsroom.predictor.identity] if newsroom else started_with
        with suppress(DatabaseError):
            report_in_service(database, {each.label for each in needed})
        time.sleep(_REPORT_EVERY_S)
