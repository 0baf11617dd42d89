"""Requests a second on loopback, with real histories: recommend|proxied|direct BEHAVIORS.tsv."""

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

_CONNECTIONS, _ROUND_S, _ROUNDS = 32, 3, 5


@contextmanager
def empty_endpoint(port: int, direct: bool) -> Iterator[None]:
    """Behind Serve's proxy as usual, or on the replica's own port as `copydesk serve` is."""
    import ray.serve

    from serve.deployment import GATEWAY_LIMITS, actor_options
    from workflows.cluster.session import ray_session
    from workflows.commands.serve import QUIET, start_serve

    async def empty(_: object) -> dict:
        return {}

    with ray_session():
        options = GATEWAY_LIMITS | {"ray_actor_options": actor_options(start_serve(HOST, port, direct))}
        ray.serve.run(ray.serve.deployment(empty, **options).bind(), logging_config=QUIET)
        yield


def main(side: str, behaviors: Path) -> None:
    from workflows.commands.serve import free_port, serving

    histories = [line.split("\t")[3].split() for line in behaviors.read_text(encoding="utf-8").splitlines()]
    requests, port = cycle([post("/v1/recommend", {"history": each}) for each in histories if each]), free_port()
    with serving({"nrms": "nrms"}, HOST, port) if side == "recommend" else empty_endpoint(port, side == "direct"):
        rates = [asyncio.run(closed_loop(port, requests, _CONNECTIONS, _ROUND_S)).rate for _ in range(_ROUNDS + 1)]
    timing.report({"requests_per_s": statistics.median(rates[1:])})


if __name__ == "__main__":
    environment.set_library_defaults()
    main(sys.argv[1], Path(sys.argv[2]))
