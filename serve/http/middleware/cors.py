"""Lets the pages of the named origins read the public routes' answers."""

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from serve.http.middleware.auth import route_path
from serve.http.public import ROUTES, PublicAccess


class Cors:
    """Middleware that answers preflights and adds CORS headers, on the public routes alone."""

    def __init__(self, app: ASGIApp, public: PublicAccess | None) -> None:
        self._app = self._shared = app
        if public:
            self._shared = CORSMiddleware(
                app,
                allow_origins=public.origins,
                allow_methods=["POST"],
                allow_headers=["Authorization"],
                expose_headers=["Retry-After"],
            )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_public = scope["type"] == "http" and route_path(scope) in ROUTES
        await (self._shared if is_public else self._app)(scope, receive, send)
