"""Assembles the routes and the middleware into one application."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NoReturn

from fastapi import FastAPI, Request, Response
from fastapi_offline import FastAPIOffline

from modeling.bundle import Kind
from serve.db.engine import Database
from serve.errors import DatabaseError, NotFoundError
from serve.http.key import ApiKey
from serve.http.middleware.access_log import AccessLog
from serve.http.middleware.auth import Auth
from serve.http.middleware.cors import Cors
from serve.http.middleware.validation import RequestValidation
from serve.http.problems import EXPECTED, PROBLEM_JSON, Problem, response_to
from serve.http.public import PublicAccess
from serve.http.routes.console import console_routes
from serve.http.routes.models import model_routes
from serve.http.routes.newsroom import newsroom_routes
from serve.http.routes.results import results_routes
from serve.http.routes.review import review_routes
from serve.http.routes.status import status_routes
from serve.http.routes.visitors import visitor_routes
from serve.registry.store import ModelStore
from serve.registry.versions import VersionList
from serve.runtime.backends import Backend
from serve.runtime.metrics import Metrics

if TYPE_CHECKING:
    from serve.news.newsroom import Newsroom  # Importing it would import torch.


@dataclass(frozen=True)
class Service:
    """Everything that the routes use."""

    backends: Mapping[Kind, Backend]
    database: Database | None = None  # It is None only if it could not be opened, and no model needs it.
    newsroom: "Newsroom | None" = None  # There is one wherever a recommender is served.
    metrics: Metrics = field(default_factory=Metrics)
    versions: VersionList = field(default_factory=lambda: VersionList(ModelStore.from_environment(), []))
    key: ApiKey | None = None
    loopback_only: bool = False
    public: PublicAccess | None = None


def create_app(service: Service, echoes_id: bool = True) -> FastAPI:
    """Builds the application. `echoes_id` is false where the server itself returns each request's id."""
    problem = {"content": {PROBLEM_JSON: {"schema": Problem.model_json_schema()}}}
    app = FastAPIOffline(
        title="copydesk",
        version="1",
        redoc_url=None,
        static_url="/docs/static",
        redirect_slashes=False,
        responses={"4XX": problem, 503: problem},
    )

    def backend(kind: Kind) -> Backend:
        return service.backends.get(kind) or _not_served(kind)

    def newsroom() -> "Newsroom":
        return service.newsroom or _not_served("nrms")

    def database() -> Database:
        if not service.database:
            raise DatabaseError(
                "The database could not be opened when this server started. See its log, and restart it."
            )
        return service.database

    app.include_router(model_routes(backend))
    app.include_router(newsroom_routes(newsroom))
    app.include_router(review_routes(database))
    app.include_router(results_routes(newsroom))
    app.include_router(status_routes(service.backends.values(), service.versions, service.metrics))
    app.include_router(visitor_routes(service.public))
    app.include_router(console_routes())
    for kind in EXPECTED:
        app.add_exception_handler(kind, _problem)

    # A request meets these from the last to the first.
    app.add_middleware(RequestValidation)
    app.add_middleware(Auth, service.key, service.loopback_only, service.public)
    app.add_middleware(AccessLog, service.metrics, echoes_id)
    app.add_middleware(Cors, service.public)
    if service.key:
        _declare_key(app.openapi())
    return app


def _not_served(kind: Kind) -> NoReturn:
    raise NotFoundError(f"This server has no {kind} model. Start it with --{kind} MODEL.")


async def _problem(request: Request, error: Exception) -> Response:
    return response_to(error, request.scope["request_id"])


def _declare_key(spec: dict[str, Any]) -> None:
    """Marks the `/v1/` routes in the OpenAPI document as needing the key."""
    spec["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for path, operations in spec["paths"].items():
        if path.startswith("/v1/"):
            for operation in operations.values():
                operation["security"] = [{"key": []}]
