"""Steps through a timeline so that, at each visit, only what happened strictly earlier is known."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from modeling.nrms.feed.events import Events
from modeling.nrms.feed.features import Reader
from modeling.nrms.ranker import Ranker
from modeling.rows import Ragged
from workflows.news.feed.timeline import Timeline


def play(timeline: Timeline, visits: np.ndarray, hear: Callable[[Events], None]) -> Iterator[tuple[int, float]]:
    """Yields each of some sorted visits with its time, after passing every earlier event to `hear`."""
    blocks = timeline.blocks(visits.min(initial=len(timeline)))
    unheard: Events | None = Events()
    with _one_thread():
        for visit, now in zip(visits.tolist(), timeline.times[visits].tolist(), strict=True):
            while unheard and unheard.end < now:
                hear(unheard)
                unheard = next(blocks, None)
            if unheard:
                hear(unheard.between(end=now))
                unheard = unheard.between(start=now)
            yield visit, now


@contextmanager
def _one_thread() -> Iterator[None]:
    """Stops torch's and NumPy's threads from spinning against each other, which makes small products far slower."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1, "blas"):
            yield
    finally:
        torch.set_num_threads(threads)


def reader_of(timeline: Timeline, visit: int, ranker: Ranker) -> Reader:
    """Describes a visit's reader. Each is encoded alone, so that no later row can change even the rounding."""
    history = timeline.histories[visit].astype(np.int64)
    return Reader(history, ranker.embed_users(Ragged.of([history.tolist()])), timeline.passed_over(visit))
