"""Bounds how long an answer waits for the database, which is far less than a transaction may."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from serve.db.engine import Database

T = TypeVar("T")

_WAIT_S = 1
_WAIT_WITH_A_PROBLEM_S = 0.1


class Lookups:
    """Runs queries on a thread of their own, and gives up waiting for one that is slow."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._pool = ThreadPoolExecutor(1, "lookups")
        self._abandoned: Future | None = None

    def run(self, query: Callable[[], T]) -> T:
        """Returns the query's result. It fails at once while an abandoned query is still running."""
        if not self._abandoned or self._abandoned.done():
            running = self._pool.submit(query)
            try:
                return running.result(_WAIT_WITH_A_PROBLEM_S if self._database.problem else _WAIT_S)
            except TimeoutError:
                self._abandoned = running
        raise self._database.too_slow()
