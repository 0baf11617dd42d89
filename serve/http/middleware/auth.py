"""Decides who may use the routes."""

import re

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from serve.http.key import ApiKey, is_loopback, unprotected_message

# The open routes are listed, so that a new route is closed.
_OPEN = re.compile(r"/(|console/.*|health/.*|metrics|docs|openapi\.json)")


class Auth:
    """Middleware that asks for the key, if there is one. With `loopback_only`, it refuses any other address."""

    def __init__(self, app: ASGIApp, key: ApiKey | None, loopback_only: bool) -> None:
        self._app = app
        self._key = key
        self._loopback_only = loopback_only

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            self._check(scope)
        await self._app(scope, receive, send)

    def _check(self, scope: Scope) -> None:
        if self._loopback_only:
            host, _ = scope.get("server") or ("", None)
            if not is_loopback(host):
                raise HTTPException(403, unprotected_message(host))

        if self._key and not _OPEN.fullmatch(scope["path"].removeprefix(scope.get("root_path", ""))):
            authorization = dict(scope["headers"]).get(b"authorization", b"")
            if not self._key.opens(authorization):
                raise HTTPException(401, "Send the server's key in the header `Authorization: Bearer KEY`.")
