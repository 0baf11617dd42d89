"""Turns off Nagle's algorithm on the server's port, where it would add 40 ms to each answer.

asyncio does so only for a socket that was made with `IPPROTO_TCP`, and Ray makes its socket without that.
"""

import socket
from contextlib import suppress

import psutil
from starlette.types import ASGIApp, Receive, Scope, Send


class NoDelay:
    """Middleware that sets `TCP_NODELAY` at the first request. Later connections inherit it from the listener."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._is_set = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not self._is_set and scope.get("server"):
            self._is_set = True
            _set_no_delay(port=scope["server"][1])
        await self._app(scope, receive, send)


def _set_no_delay(port: int) -> None:
    for each in psutil.Process().net_connections("tcp"):
        if each.laddr and each.laddr.port == port:
            # A connection may have closed since it was listed.
            with suppress(OSError), socket.fromfd(each.fd, each.family, each.type) as duplicate:
                duplicate.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
