"""Replicas leave their metrics in Ray's key-value store, so that any one of them can answer for all."""

import threading
import time
from collections.abc import Iterator
from contextlib import suppress

import ray.serve
from ray.exceptions import RayError
from ray.experimental import internal_kv as store

from serve.runtime.metrics import Metrics

_SHARE_EVERY_S = 1
_GONE_AFTER_S = 15


def shared_metrics() -> Metrics:
    """Those of the replica that this runs in."""
    context = ray.serve.get_replica_context()
    prefix, replica = f"copydesk/metrics/{context.app_name}/", f"{context.deployment}-{context.replica_id.unique_id}"
    own_key = (prefix + replica).encode()

    def others() -> Iterator[str]:
        for key in set(store._internal_kv_list(prefix)) - {own_key}:
            written, _, snapshot = (store._internal_kv_get(key) or b"0").decode().partition("\n")
            if time.time() - float(written) < _GONE_AFTER_S:
                yield snapshot
            else:
                store._internal_kv_del(key)

    def share() -> None:
        while True:
            time.sleep(_SHARE_EVERY_S)
            with suppress(RayError):  # Ray's head is restarting
                store._internal_kv_put(own_key, f"{time.time()}\n{metrics.snapshot()}")

    metrics = Metrics(replica, others)
    threading.Thread(target=share, daemon=True).start()
    return metrics
