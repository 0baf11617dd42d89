"""Runs a function on every chunk with Ray Data.

Workers read their own chunks and write their own shards, so only small summaries reach the driver.
"""

import logging
import pickle
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import ray
import ray.data

from workflows.cluster.hardware import gpu_supply
from workflows.cluster.waiting import wait_for_room
from workflows.errors import EXPECTED
from workflows.terminal import tracked

Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_ACTORS = 64


def map_in_ray(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    description: str,
    *,
    stateful: bool = False,
    use_gpus: bool = False,
) -> Iterator[Result]:
    """Yields `work(item)` for each item, in order. Stateful work runs in a pool of actors, which keep its caches."""
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    ray.data.DataContext.get_current().execution_options.preserve_order = True
    rows = [{"item": pickle.dumps(item)} for item in items]
    dataset: ray.data.Dataset = ray.data.from_items(rows, override_num_blocks=len(rows))

    if stateful:
        gpus = max(int(gpu_supply().usable), 1) if use_gpus else 0
        wait_for_room(cpus=1, gpus=use_gpus)
        size = max(1, min(len(items), gpus or int(ray.cluster_resources().get("CPU", 1)), _MAX_ACTORS))
        pool = ray.data.ActorPoolStrategy(min_size=1, initial_size=size, max_size=size, max_tasks_in_flight_per_actor=2)
        dataset = dataset.map(_Worker, fn_constructor_args=(work,), compute=pool, num_cpus=1, num_gpus=min(gpus, 1))
    else:
        dataset = dataset.map(lambda row: _Worker(work)(row))

    for row in tracked(dataset.iter_rows(), description, len(items)):
        result = pickle.loads(row["result"])
        if isinstance(result, EXPECTED):
            raise result
        yield result


class _Worker:
    def __init__(self, work: Callable[[Any], Any]) -> None:
        self._work = work

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        try:
            result = self._work(pickle.loads(row["item"]))
        except EXPECTED as error:  # It is returned, so that the user sees one message and none of Ray's tracebacks.
            result = error
        return {"result": pickle.dumps(result)}
