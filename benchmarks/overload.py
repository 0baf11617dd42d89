"""Measures a server on loopback under twice the load that it can answer, or while it loses a replica.

python -m benchmarks.overload flood|kill NRMS KOBE [SECONDS [FLAGS OF SERVE]]
"""

import asyncio
import json
import math
import random
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path

import psutil
import uvloop

from benchmarks.client import HOST, Connections, Tally, closed_loop, post
from benchmarks.measure import memory_mb
from workflows.cluster.ports import free_port

_WINDOW_S = 30
_CALLERS = 32


@contextmanager
def server(nrms: str, kobe: str, *flags: str) -> Iterator[tuple[psutil.Process, int]]:
    """Starts `copydesk serve`, and yields its process and port once it is ready."""
    port = free_port()
    command = [sys.executable, "-m", "workflows", "serve", "--nrms", nrms, "--kobe", kobe, "--port", str(port), *flags]
    with tempfile.NamedTemporaryFile("w") as log, psutil.Popen(command, stderr=log) as process:
        try:
            while "Serving" not in Path(log.name).read_text():
                if process.poll() is not None:
                    raise SystemExit(Path(log.name).read_text())
                time.sleep(0.5)
            yield process, port
        finally:
            process.terminate()


def requests_for(port: int) -> dict[str, Iterator[bytes]]:
    """Returns endless requests for each route, with 30 catalogue articles as a history or a headline as a title."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://{HOST}:{port}/v1/items?n=1000") as response:
        items = json.load(response)["items"]
    chance = random.Random(0)
    histories = ([item["id"] for item in chance.sample(items, 30)] for _ in items)
    return {
        "recommend": cycle([post("/v1/recommend", {"history": history}) for history in histories]),
        "describe": cycle([post("/v1/describe", {"title": item["title"]}) for item in items]),
    }


async def open_loop(port: int, requests: Iterator[bytes], rate: float, seconds: float) -> list[Tally]:
    """Sends requests at a fixed rate, whether or not they are answered, and returns a tally for each time window."""
    tallies = [Tally() for _ in range(math.ceil(seconds / _WINDOW_S))]
    start = time.perf_counter()
    with Connections(port) as connections:
        async with asyncio.TaskGroup() as tasks:
            for number in range(int(rate * seconds)):
                due = start + number / rate
                early = due - time.perf_counter()
                if early > 0:
                    await asyncio.sleep(early)
                tasks.create_task(tallies[int(number / rate / _WINDOW_S)].ask(connections, next(requests), due))
    return tallies


async def watch_memory(process: psutil.Process, seconds: float) -> list[float]:
    """Returns the server's memory in MB at the end of each time window."""
    sizes = []
    for _ in range(math.ceil(seconds / _WINDOW_S)):
        await asyncio.sleep(min(_WINDOW_S, seconds))
        sizes.append(await asyncio.to_thread(memory_mb, process))
    return sizes


async def flood(process: psutil.Process, port: int, seconds: float) -> None:
    """Measures each route's capacity, sends twice that, and prints how the server copes and recovers."""
    requests = requests_for(port)

    async def capacities(when: str) -> dict[str, float]:
        rates = {route: (await closed_loop(port, each, _CALLERS, 10)).rate for route, each in requests.items()}
        lone = await closed_loop(port, requests["recommend"], 1, 3)
        print(f"{when}: {', '.join(f'{r} {rate:,.0f}/s' for r, rate in rates.items())}; one reader {lone}", flush=True)
        return rates

    samples = [await capacities("Before") for _ in range(3)]
    # The best sample counts, since a slow one would make the flood too gentle.
    rates = {route: max(each[route] for each in samples) for route in requests}
    floods = {route: open_loop(port, each, 2 * rates[route], seconds) for route, each in requests.items()}
    *tallies, sizes = await asyncio.gather(*floods.values(), watch_memory(process, seconds))
    for window, (size, recommended, described) in enumerate(zip(sizes, *tallies, strict=True), 1):
        print(f"{window * _WINDOW_S} s, {size:,.0f} MB | recommend: {recommended} | describe: {described}")
    await capacities("After")
    lone, _ = await asyncio.gather(
        closed_loop(port, requests["recommend"], 1, 10), closed_loop(port, requests["describe"], _CALLERS, 10)
    )
    print(f"One reader while the describer is at capacity: {lone}")


async def kill(process: psutil.Process, port: int, seconds: float) -> None:
    """Kills one replica behind each route while that route is under load, and prints the tally of answers."""
    callers = 8

    async def kill_soon(deployment: str) -> None:
        await asyncio.sleep(5)
        children = process.children(recursive=True)
        replica = next(each for each in children if f"Replica:copydesk:{deployment}" in each.cmdline()[0])
        replica.kill()

    for (route, requests), deployment in zip(requests_for(port).items(), ("gateway", "kobe"), strict=True):
        tally, _ = await asyncio.gather(closed_loop(port, requests, callers, seconds), kill_soon(deployment))
        print(f"{route}, {callers} in flight, one {deployment} of two killed: {tally}")


def main(test: str, nrms: str, kobe: str, seconds: str = "", *flags: str) -> None:
    if test == "kill":
        with server(nrms, kobe, *flags, "--min-replicas", "2") as (process, port):
            uvloop.run(kill(process, port, float(seconds or 30)))
    else:
        with server(nrms, kobe, *flags) as (process, port):
            uvloop.run(flood(process, port, float(seconds or 300)))


if __name__ == "__main__":
    main(*sys.argv[1:])
