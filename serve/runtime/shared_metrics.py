"""Replicas leave their metrics with one small actor, so that any of them can answer `/metrics` for all."""

import threading
import time
from contextlib import suppress
from typing import Any

import ray
import ray.serve
from ray.exceptions import RayError

from serve.runtime.metrics import Metrics

_SHARE_EVERY_S = 1
_GONE_AFTER_S = 15
_TIMEOUT_S = 2


def shared_metrics() -> Metrics:
    """Makes the metrics of the replica that this runs in, and starts sharing them."""
    context = ray.serve.get_replica_context()
    replica = f"{context.deployment}-{context.replica_id.unique_id}"
    exchange = _Exchange(f"copydesk-metrics-{context.app_name}", replica)
    metrics = Metrics(replica, exchange.others)

    def keep_sharing() -> None:
        while True:
            time.sleep(_SHARE_EVERY_S)
            exchange.share(metrics.snapshot())

    threading.Thread(target=keep_sharing, daemon=True).start()
    return metrics


class _Exchange:
    """One replica's link to the actor. The actor ends with the replica that made it, and the next one makes another."""

    def __init__(self, actor_name: str, replica: str) -> None:
        self._actor_name = actor_name
        self._replica = replica
        self._actor: Any = None

    def share(self, snapshot: str) -> None:
        try:
            if self._actor is None:
                self._actor = _actor_class().options(name=self._actor_name, get_if_exists=True).remote()
            ray.get(self._actor.put.remote(self._replica, snapshot), timeout=_GONE_AFTER_S)
        except (RayError, ValueError):  # The actor is gone, or Ray's head is restarting.
            self._actor = None

    def others(self) -> list[str]:
        """Gives the other replicas' latest snapshots, or none while the actor is being replaced."""
        if actor := self._actor:
            with suppress(RayError):
                return ray.get(actor.others.remote(self._replica), timeout=_TIMEOUT_S)
        return []


def _actor_class() -> Any:
    # Ray sends a local class by value, so the actor's process imports neither Ray Serve nor copydesk.
    class MetricsBoard:
        def __init__(self) -> None:
            self._snapshots: dict[str, tuple[float, str]] = {}

        def put(self, replica: str, snapshot: str) -> None:
            now = time.monotonic()
            self._snapshots[replica] = (now, snapshot)
            self._snapshots = {name: each for name, each in self._snapshots.items() if now - each[0] < _GONE_AFTER_S}

        def others(self, replica: str) -> list[str]:
            return [snapshot for name, (_, snapshot) in self._snapshots.items() if name != replica]

    return ray.remote(num_cpus=0)(MetricsBoard)
