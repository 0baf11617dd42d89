"""Gives each request an id, a line in the log and a place in the metrics, however it ends."""

import re
import time
import uuid

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from serve.http.problems import response_to
from serve.runtime.logs import fields, logger
from serve.runtime.metrics import Metrics

ID_HEADER = b"x-request-id"
PLAIN_ID = re.compile(rb"[\w.:=/+-]{1,128}")
_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
_PROBES = ("/health/live", "/health/ready", "/metrics")


class AccessLog:
    """Middleware that logs and times each request, and turns an unhandled exception into problem details."""

    def __init__(self, app: ASGIApp, metrics: Metrics, echoes_id: bool) -> None:
        """Wraps an application. `echoes_id` is false where the server returns the id itself, as Ray Serve does."""
        self._app = app
        self._metrics = metrics
        self._echoes_id = echoes_id

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return

        given = dict(scope["headers"]).get(ID_HEADER, b"")
        request_id = given.decode() if PLAIN_ID.fullmatch(given) else str(uuid.uuid4())
        scope["request_id"] = request_id
        start = time.perf_counter()
        status = 0  # It stays 0 if the caller leaves first.

        async def watched(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                if self._echoes_id:
                    message["headers"] = [*message["headers"], (ID_HEADER, request_id.encode())]
            await send(message)

        try:
            await self._app(scope, receive, watched)
        except Exception as error:
            if status:
                raise
            await response_to(error, request_id)(scope, receive, watched)
        finally:
            self._record(scope, status, time.perf_counter() - start)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        """Counts and logs a request under its route's pattern, since the path itself may name a reader."""
        method = scope["method"] if scope["method"] in _METHODS else "other"
        route = getattr(scope.get("route"), "path_format", "none")
        self._metrics.count_request(method, route, status, seconds)
        if route not in _PROBES or status != 200:
            about = {"method": method, "route": route, "status": status, "ms": round(1000 * seconds, 1)}
            logger.info("request", extra=fields(request_id=scope["request_id"], **about))
