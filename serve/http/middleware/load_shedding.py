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
    """For one replica of each model. Every request counts as at least 1, so this is no stricter than their queues."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._refuse = app, AccessLog(_overloaded, metrics, echoes_id=False)
        self._inside: Counter[Kind] = Counter()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not (kind := _QUEUES.get(scope["path"])):
            return await self._app(scope, receive, send)
        if self._inside[kind] >= CAPACITY[kind]:
            scope["route"] = SimpleNamespace(path_format=scope["path"])  # for the log, as the router would set it
            return await self._refuse(scope, receive, send)
        self._inside[kind] += 1
        try:
            return await self._app(scope, receive, send)
        finally:
            self._inside[kind] -= 1


async def _overloaded(*_: object) -> None:
    raise UnavailableError(OVERLOADED)
