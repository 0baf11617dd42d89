"""A bounded queue, and a thread that answers in batches whatever has gathered in it."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from itertools import islice
from typing import Any, NamedTuple

from serve.errors import UnavailableError

FULL_BATCH = 32
OVERLOADED = "The server has too much to do. Try again shortly."

_WAIT_PER_COMPANION_S = 0.005
_MAX_WAIT_S = 0.03


class _Job(NamedTuple):
    requests: Sequence[Any]
    weight: int
    answers: Future


class Batcher:
    """Gathers requests from many callers, and answers them in batches on one thread."""

    def __init__(self, answer: Callable[[Sequence[Any]], Sequence[Any]], capacity: int) -> None:
        """Starts the thread. Work is refused once the weight that is waiting or being answered reaches `capacity`."""
        self._answer = answer
        self._capacity = capacity
        self._jobs: deque[_Job] = deque()
        self._weight = 0
        self._waiting = 0
        self._changed = threading.Condition()
        threading.Thread(target=self._work, daemon=True).start()

    @property
    def load(self) -> float:
        """Returns the share of the capacity that is in use, where 1 is full."""
        return self._weight / self._capacity

    def submit(self, requests: Sequence[Any], weight: int) -> Future:
        """Queues requests, and returns a future that gives, for each, its answer or its own exception."""
        job = _Job(requests, weight, Future())
        with self._changed:
            if self.load >= 1:
                raise UnavailableError(OVERLOADED)
            self._jobs.append(job)
            self._weight += weight
            self._waiting += len(requests)
            if len(self._jobs) == 1 or self._waiting >= FULL_BATCH:
                self._changed.notify()
        return job.answers

    def _work(self) -> None:
        companions = 0
        while True:
            # A lone caller never waits. Under load they gather, since a batch costs little more than one request.
            taken = self._take(min(_WAIT_PER_COMPANION_S * companions, _MAX_WAIT_S))
            jobs = [job for job in taken if job.answers.set_running_or_notify_cancel()]  # Some callers have left.
            answers = iter(self._answer_isolating_failures([request for job in jobs for request in job.requests]))
            with self._changed:
                self._weight -= sum(job.weight for job in taken)
            for job in jobs:
                job.answers.set_result(list(islice(answers, len(job.requests))))
            companions = len(taken) - 1

    def _take(self, patience_s: float) -> list[_Job]:
        """Waits for a job, and then up to `patience_s` for a full batch, and takes the next batch off the queue."""
        with self._changed:
            self._changed.wait_for(lambda: self._jobs)
            self._changed.wait_for(lambda: self._waiting >= FULL_BATCH, patience_s)
            taken = []
            size = 0
            while self._jobs and size < FULL_BATCH:
                taken.append(self._jobs.popleft())
                size += len(taken[-1].requests)
            self._waiting -= size
        return taken

    def _answer_isolating_failures(self, requests: Sequence[Any]) -> Sequence[Any]:
        """Answers a batch. One that fails is halved until the requests that caused the failure stand alone."""
        try:
            return self._answer(requests) if requests else []
        except Exception as error:
            if len(requests) == 1:
                return [error]
        half = len(requests) // 2
        return [*self._answer_isolating_failures(requests[:half]), *self._answer_isolating_failures(requests[half:])]
