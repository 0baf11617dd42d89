"""Decides who may use the routes."""

import re
from collections.abc import Mapping
from urllib.parse import parse_qs, urlsplit

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from serve.http.key import VARIABLE, ApiKey, is_loopback, unprotected_message
from serve.http.middleware.rate_limit import RateLimit
from serve.http.public import ORIGINS, ROUTES, PublicAccess

# The open routes are listed, so that a new route is closed.
_OPEN = re.compile(r"/(|console/.*|feed\.js|health/.*|metrics|docs|docs/static/.*|openapi\.json)")


class Auth:
    """Middleware that asks for the key, if there is one. With `loopback_only`, it refuses any other address.

    A request that passes with the public key gets `public` in its scope, which its route must then apply.
    """

    def __init__(
        self, app: ASGIApp, key: ApiKey | None, loopback_only: bool, public: PublicAccess | None = None
    ) -> None:
        self._app = app
        self._key = key
        self._loopback_only = loopback_only
        self._public = public
        self._limit = RateLimit(public.rate if public else 0)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            self.check(scope)
        await self._app(scope, receive, send)

    def check(self, scope: Scope) -> None:
        """Raises HTTPException unless the request may go on."""
        if self._loopback_only:
            host, _ = scope.get("server") or ("", None)
            if not is_loopback(host):
                raise HTTPException(403, unprotected_message(host))
        if _OPEN.fullmatch(route_path(scope)):
            return

        headers = dict(scope["headers"])
        if self._key and not self._key.opens(headers.get(b"authorization", b"")):
            self._admit_page(scope, headers)
        if self._loopback_only and _is_from_a_foreign_page(headers):
            raise HTTPException(
                403,
                f"A page of another site may not use a server that has no key. Set {VARIABLE}. If this is your own "
                "proxy, let it add a Via header, or give --allow-no-key.",
            )

    def _admit_page(self, scope: Scope, headers: Mapping[bytes, bytes]) -> None:
        """Lets in a request that has the public key. A beacon has no headers of its own, so `?key=` will do."""
        query = parse_qs(scope.get("query_string", b"").decode("latin-1"))
        authorization = headers.get(b"authorization") or f"Bearer {query.get('key', [''])[0]}".encode()
        if not (self._public and self._public.key.opens(authorization)):
            raise HTTPException(401, "Send the server's key in the header `Authorization: Bearer KEY`.")
        if route_path(scope) not in ROUTES:
            raise HTTPException(403, f"The public key opens only {', '.join(ROUTES)}. Use the server's own key.")
        if b"origin" in headers and headers[b"origin"].decode("latin-1") not in self._public.origins:
            raise HTTPException(403, f"This page's origin may not use the public key. Add it to {ORIGINS}.")
        if "public" not in scope:  # Otherwise the admission has counted it already.
            self._limit.count(scope)
            scope["public"] = self._public


def route_path(scope: Scope) -> str:
    return scope["path"].removeprefix(scope.get("root_path", ""))


def _is_from_a_foreign_page(headers: Mapping[bytes, bytes]) -> bool:
    """Tells whether a browser sent the request for a page that is not on this machine, and not through a proxy.

    A page can forge neither `Via` nor `Sec-Fetch-Site`. Browsers send the latter only to localhost and over TLS, so a
    foreign name that resolves to loopback does not get it.
    """
    if b"via" in headers or headers.get(b"sec-fetch-site") == b"same-origin":
        return False
    if not (page := headers.get(b"origin") or headers.get(b"referer")):
        return False
    try:
        return not is_loopback(urlsplit(page.decode()).hostname or "")
    except ValueError:
        return True
