"""Stands before Ray, and lets in only a request that is whole, has its key, and has room in its queue.

Ray's and FastAPI's handling is most of what a recommendation costs. If a refusal cost that too, a flood would not
reach the queue that bounds it, and would wait in the sockets instead. Ray also has only so many places for requests,
which callers who send slowly would take up.
"""

import asyncio
from collections import Counter
from types import SimpleNamespace

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from modeling.bundle import Kind
from serve.errors import UnavailableError
from serve.http.key import ApiKey
from serve.http.middleware.access_log import ID_HEADER, PLAIN_ID, AccessLog
from serve.http.middleware.auth import Auth
from serve.http.middleware.validation import read_body, replaying
from serve.http.public import PublicAccess
from serve.runtime.backends import CAPACITY
from serve.runtime.batching import OVERLOADED
from serve.runtime.metrics import Metrics

_QUEUES: dict[str, Kind] = {
    "/v1/recommend": "nrms",
    "/v1/recommend/batch": "nrms",
    "/v1/describe": "kobe",
    "/v1/describe/batch": "kobe",
}
_STARTS_PER_TURN = 4


class Admission:
    """A gateway's middleware before Ray's own. It refuses a model's request once a full queue's worth is in flight."""

    def __init__(
        self,
        app: ASGIApp,
        metrics: Metrics,
        key: ApiKey | None = None,
        loopback_only: bool = False,
        public: PublicAccess | None = None,
    ) -> None:
        self._app = app
        self._metrics = metrics
        self._auth = Auth(app, key, loopback_only, public)
        self._inside: Counter[Kind | None] = Counter()
        self._starts = asyncio.Semaphore(_STARTS_PER_TURN)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] == "/-/healthz":  # HAProxy asks for that, without a key.
            await self._app(scope, receive, send)
            return

        kind = _QUEUES.get(scope["path"])
        try:
            self._auth.check(scope)
            self._require_room(kind)
            body = await read_body(scope, receive)
            self._require_room(kind)  # A request takes its place only now, so a slow sender keeps nobody out.
        except (HTTPException, UnavailableError) as error:
            await self._refuse(error, scope, receive, send)
            return

        scope["headers"] = [header for header in scope["headers"] if _ray_can_read(*header)]
        self._inside[kind] += 1
        try:
            # Few requests start in each turn of the event loop. A long turn would hold up refusals and health checks.
            async with self._starts:
                await asyncio.sleep(0)
            await self._app(scope, replaying(body, receive), send)
        finally:
            self._inside[kind] -= 1

    def _require_room(self, kind: Kind | None) -> None:
        if kind and self._inside[kind] >= CAPACITY[kind]:
            raise UnavailableError(OVERLOADED)

    async def _refuse(self, error: Exception, scope: Scope, receive: Receive, send: Send) -> None:
        async def fail(*_: object) -> None:
            raise error

        if scope["path"] in _QUEUES:
            scope["route"] = SimpleNamespace(path_format=scope["path"])  # The log reads this, which the router sets.
        await AccessLog(fail, self._metrics, echoes_id=True)(scope, receive, send)


def _ray_can_read(name: bytes, value: bytes) -> bool:
    """Tells whether a header is safe to pass on. Ray decodes some, and returns the request's id as it came."""
    return bool(PLAIN_ID.fullmatch(value)) if name == ID_HEADER else value.isascii()
