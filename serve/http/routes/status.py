"""The routes that report on the service: its models, their versions, its health and its metrics."""

import asyncio
from collections.abc import Iterable

from fastapi import APIRouter
from fastapi.responses import HTMLResponse, PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import BaseModel, Field

from serve.registry.versions import ScoredVersion, VersionList
from serve.runtime.backends import Backend
from serve.runtime.metrics import Metrics
from serve.schemas import ModelCard


class LoadedModels(BaseModel):
    models: list[ModelCard]


class Versions(BaseModel):
    versions: list[ScoredVersion] = Field(description="By name, and then newest first.")


class Health(BaseModel):
    status: str


def status_routes(backends: Iterable[Backend], versions: VersionList, metrics: Metrics) -> APIRouter:
    routes = APIRouter()

    @routes.get("/v1/models", response_model_exclude_unset=True)
    async def models() -> LoadedModels:
        """The loaded versions, with the aspects and user categories that they know."""
        return LoadedModels(models=[await each.card() for each in backends])

    @routes.get("/v1/versions")
    def registered() -> Versions:
        """The registry's recent versions of the served models, with their scores."""
        return Versions(versions=versions())

    @routes.get("/v1/versions/{name}/{version}/report", response_class=HTMLResponse)
    def report(name: str, version: int) -> HTMLResponse:
        """The training report of a version of a served model."""
        return HTMLResponse(versions.report(name, version), headers={"Content-Security-Policy": "sandbox"})

    @routes.get("/health/live")
    async def live() -> Health:
        return Health(status="live")

    @routes.get("/health/ready")
    async def ready() -> Health:
        """200 when every model is loaded, and 503 otherwise."""
        await models()
        return Health(status="ready")

    @routes.get("/metrics", response_class=PlainTextResponse)
    async def prometheus() -> PlainTextResponse:
        """Every replica's metrics, for Prometheus."""
        page = await asyncio.to_thread(metrics.page)  # FastAPI's own threads may all be waiting for the database.
        return PlainTextResponse(page, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return routes
