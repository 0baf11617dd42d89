"""The HTTP routes. They know nothing of Ray: a backend is anything with two async methods."""

import json
from collections.abc import Callable, Mapping
from functools import partial
from http import HTTPStatus
from typing import TYPE_CHECKING, Any, NoReturn, Protocol

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from modeling.bundle import Kind
from serve.errors import DatabaseError, NotFoundError, RequestError
from serve.newsroom.routes import newsroom_routes
from serve.schemas import (
    DescribeRequest,
    DescribeResponse,
    ModelCard,
    RecommendRequest,
    RecommendResponse,
    explain,
)

if TYPE_CHECKING:
    from serve.newsroom.desk import Desk

_PROBLEM_JSON = "application/problem+json"


class BackendUnavailableError(Exception):
    """The model is starting or restarting."""


_STATUSES = {RequestError: 422, NotFoundError: 404, BackendUnavailableError: 503, DatabaseError: 503}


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


def create_app(backends: Mapping[Kind, Backend], desk: Callable[[], "Desk"] | None = None) -> FastAPI:
    """`desk` gives the one behind the NRMS backend."""
    problem = {"content": {_PROBLEM_JSON: {"schema": Problem.model_json_schema()}}}
    app = FastAPI(title="copydesk", version="1", redoc_url=None, responses={"4XX": problem, 503: problem})

    def backend(kind: Kind) -> Backend:
        if kind not in backends:
            _not_served(kind)
        return backends[kind]

    app.include_router(newsroom_routes(desk or partial(_not_served, "nrms")))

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

    for kind in (HTTPException, RequestValidationError, *_STATUSES):
        app.add_exception_handler(kind, _problem)
    return app


def _not_served(kind: Kind) -> NoReturn:
    raise NotFoundError(f"This server has no {kind} model. Start it with --{kind} MODEL.")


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
        status, detail = _STATUSES[type(error)], str(error)
    body = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "detail": detail}
    return Response(json.dumps(body), status, headers, _PROBLEM_JSON)
