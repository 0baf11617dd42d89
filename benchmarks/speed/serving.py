"""Measures requests a second on loopback, with real histories. Without a model, the endpoint is empty.

python -m benchmarks.speed.serving BEHAVIORS.tsv [MODEL REPLICAS]
"""

import asyncio
import statistics
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path

from benchmarks.client import HOST, closed_loop, post
from benchmarks.speed import timing
from workflows import environment

_CONNECTIONS = 32
_ROUND_S = 3
_ROUNDS = 3


@contextmanager
def empty_endpoint(port: int) -> Iterator[None]:
    """Serves an endpoint that does nothing, behind HAProxy as `copydesk serve` does."""
    import ray.serve

    from serve.deployment import GATEWAY_LIMITS, actor_options
    from workflows.cluster.ray_serve import deployed, serve_session
    from workflows.cluster.session import ray_session

    async def empty(_: object) -> dict:
        return {}

    with ray_session(), serve_session(HOST, port) as ingress:
        options = GATEWAY_LIMITS | {"ray_actor_options": actor_options(ingress.variables)}
        with deployed(ray.serve.deployment(empty, **options).bind()):
            yield


def main(behaviors: Path, model: str | None = None, replicas: str = "1") -> None:
    from serve.deployment import Settings
    from serve.runtime.scaling import Scaling
    from workflows.cluster.ports import free_port
    from workflows.commands.serve import serving

    histories = [line.split("\t")[3].split() for line in behaviors.read_text(encoding="utf-8").splitlines()]
    requests = cycle([post("/v1/recommend", {"history": each}) for each in histories if each])
    port = free_port()
    settings = Settings(scaling=Scaling.of(int(replicas), None, on_cluster=False, use_gpus=False))
    server = serving({"nrms": model}, HOST, port, settings=settings) if model else empty_endpoint(port)
    with server:
        rates = [asyncio.run(closed_loop(port, requests, _CONNECTIONS, _ROUND_S)).rate for _ in range(_ROUNDS + 1)]
    timing.report({"requests_per_s": statistics.median(rates[1:])})


if __name__ == "__main__":
    environment.set_library_defaults()
    main(Path(sys.argv[1]), *sys.argv[2:])
