"""Requests a second on loopback, with real histories: recommend|proxied|direct BEHAVIORS.tsv."""

import asyncio
import json
import re
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path

from benchmarks.speed import timing
from workflows import environment

_HOST, _CONNECTIONS, _ROUND_S, _ROUNDS = "127.0.0.1", 32, 3, 5
_HEAD = (
    b"POST /v1/recommend HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
)


@contextmanager
def empty_endpoint(port: int, direct: bool) -> Iterator[None]:
    """Behind Serve's proxy as usual, or on the replica's own port as `copydesk serve` is."""
    import ray.serve

    from serve.deployment import replica_options
    from workflows.cluster.session import ray_session
    from workflows.serving import QUIET, start_serve

    async def empty(_: object) -> dict:
        return {}

    with ray_session():
        options = replica_options(start_serve(_HOST, port, direct))
        ray.serve.run(ray.serve.deployment(empty, **options).bind(), logging_config=QUIET)
        yield


async def _ask_until(deadline: float, port: int, requests: Iterator[bytes]) -> int:
    """A bare client, since it shares the server's cores."""
    reader, writer = await asyncio.open_connection(_HOST, port)
    answered = 0
    while time.perf_counter() < deadline:
        writer.write(next(requests))
        head = await reader.readuntil(b"\r\n\r\n")
        if not head.startswith(b"HTTP/1.1 200"):
            raise SystemExit(f"The server answered {head!r}.")
        length = re.search(rb"(?i)content-length: (\d+)", head)
        await (reader.readexactly(int(length[1])) if length else reader.readuntil(b"0\r\n\r\n"))
        answered += 1
    writer.close()
    return answered


async def _rate(port: int, requests: Iterator[bytes]) -> float:
    start = time.perf_counter()
    counts = await asyncio.gather(*(_ask_until(start + _ROUND_S, port, requests) for _ in range(_CONNECTIONS)))
    return sum(counts) / (time.perf_counter() - start)


def main(side: str, behaviors: Path) -> None:
    from workflows.serving import free_port, serving

    histories = [line.split("\t")[3].split() for line in behaviors.read_text(encoding="utf-8").splitlines()]
    bodies = (json.dumps({"history": history}).encode() for history in histories if history)
    requests, port = cycle([_HEAD % len(body) + body for body in bodies]), free_port()
    with serving({"nrms": "nrms"}, _HOST, port) if side == "recommend" else empty_endpoint(port, side == "direct"):
        rates = [asyncio.run(_rate(port, requests)) for _ in range(_ROUNDS + 1)]
    timing.report({"requests_per_s": statistics.median(rates[1:])})


if __name__ == "__main__":
    environment.set_library_defaults()
    main(sys.argv[1], Path(sys.argv[2]))
