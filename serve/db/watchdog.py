"""Watches a database's transactions, to tell when it is away and to end a wait for a frozen server."""

import math
import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

STALLED_AFTER_S = 2

_FAILURE_SHOWN_S = 3  # A server tries its database more often than this, so a lasting fault is shown without a break.
_LOOK_EVERY_S = 0.25


class Health:
    """Whether a database has lately failed, or is keeping a quick transaction waiting."""

    def __init__(self) -> None:
        self._starts: dict[object, float] = {}
        self._failure = (-math.inf, "")

    @property
    def fault(self) -> str | None:
        now = time.monotonic()
        failed_at, cause = self._failure
        if now - failed_at < _FAILURE_SHOWN_S:
            return cause
        if now - min(self._starts.copy().values(), default=now) >= STALLED_AFTER_S:
            return "it is locked, or does not answer"
        return None

    def note_failure(self, cause: str) -> None:
        self._failure = (time.monotonic(), cause)

    @contextmanager
    def timing(self) -> Iterator[None]:
        """Counts the database as stalled once this block has lasted too long."""
        self._starts[block := object()] = time.monotonic()
        try:
            yield
        finally:
            del self._starts[block]


class Watchdog:
    """Shuts down the sockets of connections that are past their deadline.

    A frozen server still acknowledges packets, so neither its own timeouts nor TCP's would end the wait.
    """

    def __init__(self) -> None:
        self._deadlines: dict[socket.socket, float] = {}
        self._lock = threading.Lock()
        self._is_running = False

    @contextmanager
    def watching(self, descriptor: int, deadline: float) -> Iterator[None]:
        # The copy stays valid even if the driver closes its own descriptor, and the number is used again.
        with socket.socket(fileno=os.dup(descriptor)) as copy:
            with self._lock:
                self._deadlines[copy] = deadline
                if not self._is_running:
                    self._is_running = True
                    threading.Thread(target=self._run, daemon=True).start()
            try:
                yield
            finally:
                with self._lock:
                    del self._deadlines[copy]

    def _run(self) -> None:
        """Looks at the deadlines for as long as there are any."""
        while True:
            time.sleep(_LOOK_EVERY_S)
            with self._lock:
                for connection, deadline in self._deadlines.items():
                    if time.monotonic() >= deadline:
                        with suppress(OSError):
                            connection.shutdown(socket.SHUT_RDWR)
                if not self._deadlines:
                    self._is_running = False
                    return
