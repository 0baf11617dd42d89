"""The HTTP routes. They know nothing of Ray: a backend is anything with two async methods."""

import json
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any, Protocol

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from modeling.bundle import Kind
from serve.errors import RequestError
from serve.schemas import (
    DescribeRequest,
    DescribeResponse,
    ModelCard,
    RecommendRequest,
    RecommendResponse,
    explain,
)

_PROBLEM_JSON = "application/problem+json"


class BackendUnavailableError(Exception):
    """The model is starting or restarting."""


class Backend(Protocol):
    async def answer(self, request: Any) -> Any: ...

    async def card(self) -> ModelCard: ...


class Problem(BaseModel):
    """RFC 9457."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str


class LoadedModels(BaseModel):
    models: list[ModelCard]


class Health(BaseModel):
    status: str


def create_app(backends: Mapping[Kind, Backend]) -> FastAPI:
    problem = {"content": {_PROBLEM_JSON: {"schema": Problem.model_json_schema()}}}
    app = FastAPI(title="copydesk", version="1", redoc_url=None, responses={"4XX": problem, 503: problem})

    def backend(kind: Kind) -> Backend:
        if kind not in backends:
            raise HTTPException(404, f"This server has no {kind} model. Start it with --{kind} MODEL.")
        return backends[kind]

    @app.post("/v1/recommend")
    async def recommend(request: RecommendRequest) -> RecommendResponse:
        """Rank the given candidates, or the whole catalogue without what was read."""
        return await backend("nrms").answer(request)

    @app.post("/v1/describe")
    async def describe(request: DescribeRequest) -> DescribeResponse:
        """Write descriptions of a product."""
        return await backend("kobe").answer(request)

    @app.get("/v1/models", response_model_exclude_unset=True)
    async def models() -> LoadedModels:
        """The loaded versions, with the aspects and user categories that they know."""
        return LoadedModels(models=[await each.card() for each in backends.values()])

    @app.get("/health/live")
    async def live() -> Health:
        return Health(status="live")

    @app.get("/health/ready")
    async def ready() -> Health:
        """200 when every model is loaded, and 503 otherwise."""
        await models()
        return Health(status="ready")

    for kind in (HTTPException, RequestValidationError, RequestError, BackendUnavailableError):
        app.add_exception_handler(kind, _problem)
    return app


async def _problem(_: Request, error: Exception) -> Response:
    headers = None
    if isinstance(error, HTTPException):
        # FastAPI says 400 for a body that it cannot decode, and 422 for one that it cannot parse.
        status, detail, headers = (
            422 if error.status_code == 400 else error.status_code,
            error.detail,
            error.headers,
        )
    elif isinstance(error, RequestValidationError):
        status, detail = 422, explain(error.errors())
    else:
        status, detail = 422 if isinstance(error, RequestError) else 503, str(error)
    body = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "detail": detail}
    return Response(json.dumps(body), status, headers, _PROBLEM_JSON)
