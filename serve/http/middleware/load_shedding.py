"""Refuses what a full queue would refuse, before anything has been spent on it.

Ray's and FastAPI's handling is most of what a recommendation costs. If a refusal cost that too, a flood would not
reach the queue that bounds it, and would wait in the sockets instead.
"""

from collections import Counter
from types import SimpleNamespace

from starlette.types import ASGIApp, Receive, Scope, Send

from modeling.bundle import Kind
from serve.errors import UnavailableError
from serve.http.middleware.access_log import AccessLog
from serve.runtime.backends import CAPACITY
from serve.runtime.batching import OVERLOADED
from serve.runtime.metrics import Metrics

_QUEUES: dict[str, Kind] = {
    "/v1/recommend": "nrms",
    "/v1/recommend/batch": "nrms",
    "/v1/describe": "kobe",
    "/v1/describe/batch": "kobe",
}


class LoadShedding:
    """Middleware that refuses a request once its model has a full queue's worth in flight.

    It is for a server with one replica of each model. Every request counts as at least 1 in a queue, so this is no
    stricter than the queues are.
    """

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._refuse = AccessLog(_overloaded, metrics, echoes_id=False)
        self._inside: Counter[Kind] = Counter()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        kind = _QUEUES.get(scope["path"]) if scope["type"] == "http" else None
        if not kind:
            await self._app(scope, receive, send)
            return
        if self._inside[kind] >= CAPACITY[kind]:
            scope["route"] = SimpleNamespace(path_format=scope["path"])  # The log reads this, which the router sets.
            await self._refuse(scope, receive, send)
            return

        self._inside[kind] += 1
        try:
            await self._app(scope, receive, send)
        finally:
            self._inside[kind] -= 1


async def _overloaded(*_: object) -> None:
    raise UnavailableError(OVERLOADED)
