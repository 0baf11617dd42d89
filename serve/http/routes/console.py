"""Serves the console's files and the feed's script. Each has its own route, so no request names a path on the disk."""

from collections.abc import Awaitable, Callable
from pathlib import Path

from fastapi import APIRouter, Response

_FOLDER = Path(__file__).parents[1] / "console"
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    # Even if a headline were ever parsed as HTML, it could run nothing, and load nothing from elsewhere.
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "style-src 'self' 'unsafe-inline'; img-src 'self' data:"  # A report carries its own styles and charts.
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def console_routes() -> APIRouter:
    routes = APIRouter(include_in_schema=False)
    for file in sorted(file for file in _FOLDER.iterdir() if file.suffix in _TYPES):
        path = "/" if file.name == "index.html" else f"/console/{file.name}"
        routes.get(path)(_sender(file))
    routes.get("/feed.js")(_sender(_FOLDER.with_name("feed.js")))
    return routes


def _sender(file: Path) -> Callable[[], Awaitable[Response]]:
    content = file.read_bytes()

    async def send() -> Response:
        return Response(content, headers=_HEADERS, media_type=_TYPES[file.suffix])

    return send
