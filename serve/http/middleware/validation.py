"""Refuses a request that is too large, too slow or badly encoded, before a route sees it."""

import asyncio
import codecs
import re
from urllib.parse import unquote_to_bytes

from pydantic_core import from_json
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from serve.errors import RequestError
from serve.http.middleware.auth import route_path

MAX_BODY_BYTES = 4 * 2**20
BODY_TIMEOUT_S = 30
_JSON = re.compile(rb"application/(.+\+)?json\s*(;|$)", re.IGNORECASE)


class RequestValidation:
    """Reads the whole body within limits, checks it, and then replays it to the application."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return

        _check_address(scope)
        if "public" in scope:  # A page sends JSON as plain text, which needs no preflight and which a beacon can carry.
            others = [header for header in scope["headers"] if header[0] != b"content-type"]
            scope["headers"] = [*others, (b"content-type", b"application/json")]
        if body := await read_body(scope, receive):
            _check_json(body, dict(scope["headers"]).get(b"content-type", b""))
        await self._app(scope, replaying(body, receive), send)


def replaying(body: bytes, receive: Receive) -> Receive:
    """Makes a `receive` that first gives a body which has been read already."""
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        if unread:
            return unread.pop()
        while (message := await receive())["type"] == "http.request":
            pass  # This is a body that the route has no use for.
        return message

    return replay


def _check_address(scope: Scope) -> None:
    """Refuses an address that is not UTF-8, or whose path has a NUL.

    Servers turn bad bytes into U+FFFD, which would make different ids the same.
    """
    try:
        path = unquote_to_bytes(scope.get("raw_path") or b"").decode()
        unquote_to_bytes(scope["query_string"]).decode()
    except UnicodeDecodeError:
        raise RequestError("The address is not UTF-8. Encode ids as UTF-8, and then with percent signs.") from None
    if "\0" in path:
        raise RequestError("The path has the control character NUL, which no id can have.")


async def read_body(scope: Scope, receive: Receive) -> bytes:
    """Reads a body within the limits. Where no route takes one, it does not wait for any."""
    if scope["method"] not in ("POST", "PUT", "PATCH") or not route_path(scope).startswith("/v1/"):
        return b""

    declared = dict(scope["headers"]).get(b"content-length", b"")
    too_large = HTTPException(413, f"The body is over {MAX_BODY_BYTES // 2**20} MiB. Send it as several requests.")
    if declared.isdigit() and int(declared) > MAX_BODY_BYTES:
        raise too_large

    body = bytearray()
    has_more = True
    try:
        async with asyncio.timeout(BODY_TIMEOUT_S):
            while has_more:
                message = await receive()
                if message["type"] == "http.disconnect":
                    raise HTTPException(400, "The connection closed before the body ended.")
                body += message.get("body", b"")
                if len(body) > MAX_BODY_BYTES:
                    raise too_large
                has_more = message.get("more_body", False)
    except TimeoutError:
        raise HTTPException(408, f"The body took over {BODY_TIMEOUT_S} seconds to arrive. Send it again.") from None
    return bytes(body)


def _check_json(body: bytes, content_type: bytes) -> None:
    """Refuses a body that is not strict JSON in UTF-8.

    Python's parser, which the routes use, would take UTF-16, NaN and lone surrogates, and overflow on nesting.
    """
    if not _JSON.match(content_type):
        raise RequestError("The body must be JSON, sent with the header `Content-Type: application/json`.")
    try:
        from_json(body.removeprefix(codecs.BOM_UTF8), allow_inf_nan=False)
    except ValueError as error:
        raise RequestError(f"The body is not valid JSON in UTF-8: {error}.") from None
