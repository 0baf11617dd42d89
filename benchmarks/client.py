"""A minimal HTTP client for loopback. It must be cheap, since it shares the server's cores."""

import asyncio
import json
import re
import statistics
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Self

HOST = "127.0.0.1"

_HEAD = b"POST %b HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
_MOST_CONNECTIONS = 4000
_TIMEOUT_S = 60


def post(route: str, body: Any) -> bytes:
    """Returns the bytes of a POST request with a JSON body."""
    content = json.dumps(body).encode()
    return _HEAD % (route.encode(), len(content)) + content


class Connections:
    """A pool of connections to one port, which opens another whenever all are in use."""

    def __init__(self, port: int) -> None:
        self._port = port
        self._slots = asyncio.Semaphore(_MOST_CONNECTIONS)
        self._idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for _, writer in self._idle:
            writer.close()

    async def ask(self, request: bytes) -> int:
        """Sends a request and returns the answer's status, or 0 if there was no answer."""
        try:
            async with self._slots, asyncio.timeout(_TIMEOUT_S):
                while self._idle and self._idle[-1][0].at_eof():  # The server closes connections that lie idle.
                    self._idle.pop()[1].close()
                reader, writer = self._idle.pop() if self._idle else await asyncio.open_connection(HOST, self._port)
                writer.write(request)
                head = await reader.readuntil(b"\r\n\r\n")
                length = re.search(rb"(?i)content-length: (\d+)", head)
                if length:
                    await reader.readexactly(int(length[1]))
                else:
                    await reader.readuntil(b"0\r\n\r\n")
        except (OSError, EOFError):
            return 0
        if b"connection: close" in head.lower():
            writer.close()
        else:
            self._idle.append((reader, writer))
        return int(head.split()[1])


@dataclass
class Tally:
    """A record of each answer's status, and of its wait since the request was due. Status 0 means no answer."""

    answers: list[tuple[int, float]] = field(default_factory=list)
    seconds: float = 0

    async def ask(self, connections: Connections, request: bytes, due: float) -> None:
        status = await connections.ask(request)
        self.answers.append((status, time.perf_counter() - due))

    @property
    def rate(self) -> float:
        """Returns the number of successful answers a second."""
        return sum(status == 200 for status, _ in self.answers) / self.seconds

    def __str__(self) -> str:
        """Describes each status by its count, and by the median and the 99th percentile of its waits."""
        cells = []
        for status, count in sorted(Counter(status for status, _ in self.answers).items()):
            waits = sorted(1000 * wait for each, wait in self.answers if each == status)
            cells.append(f"{count:,} × {status} in {statistics.median(waits):,.0f}/{waits[int(0.99 * count)]:,.0f} ms")
        return ", ".join(cells)


async def closed_loop(port: int, requests: Iterator[bytes], callers: int, seconds: float) -> Tally:
    """Loads the server with callers that each wait for an answer before they ask again."""
    tally = Tally()
    deadline = time.perf_counter() + seconds

    async def keep_asking() -> None:
        while (now := time.perf_counter()) < deadline:
            await tally.ask(connections, next(requests), now)

    with Connections(port) as connections:
        await asyncio.gather(*(keep_asking() for _ in range(callers)))
    tally.seconds = time.perf_counter() - (deadline - seconds)
    return tally
