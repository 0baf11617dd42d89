"""Limits how many requests each visitor's address may send in a minute."""

import ipaddress
import math
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from starlette.exceptions import HTTPException
from starlette.types import Scope

_WINDOW_S = 60


class RateLimit:
    """Counts requests in fixed windows, so it remembers no address for more than a minute of traffic."""

    def __init__(self, rate: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._rate = rate
        self._clock = clock
        self._ends = -math.inf
        self._counts: Counter[str] = Counter()

    def count(self, scope: Scope) -> None:
        """Raises HTTPException if this request is one too many."""
        if (now := self._clock()) >= self._ends:
            self._ends = now + _WINDOW_S
            self._counts.clear()
        self._counts[visitor := _visitor(scope)] += 1
        if self._counts[visitor] > self._rate:
            wait = {"Retry-After": str(math.ceil(self._ends - now))}
            raise HTTPException(429, f"This address has sent {self._rate} requests in a minute. Wait a little.", wait)


def _visitor(scope: Scope) -> str:
    """Returns the last public address on the request's way, since a visitor can forge any before it.

    Private addresses are taken for the site's own proxies. An IPv6 visitor has a whole /64.
    """
    forwarded = b",".join(value for name, value in scope["headers"] if name == b"x-forwarded-for").decode("latin-1")
    peer, _ = scope.get("client") or ("", None)
    visitor = ""
    for hop in reversed([*forwarded.split(","), peer]):
        with suppress(ValueError):
            address = ipaddress.ip_address(hop.strip())
            address = getattr(address, "ipv4_mapped", None) or address
            visitor = str(address if address.version == 4 else ipaddress.IPv6Network((int(address) >> 64 << 64, 64)))
            if address.is_global:
                break
    return visitor
