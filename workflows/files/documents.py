"""Rewrites JSON documents and RSS or Atom feeds, which cannot be cut into chunks, as JSON Lines."""

import codecs
import io
import json
import re
from collections.abc import Callable, Iterator
from typing import Any
from xml.sax import SAXParseException

import ijson

from workflows.errors import InputError
from workflows.files import limits
from workflows.files.streams import Stream, watched
from workflows.storage import Location

_FEED = re.compile(rb"(?s)(?:\xef\xbb\xbf)?\s*+(?:<[?!].*?>\s*+)*+<(?:rss\b|rdf:RDF|feed\b.*?<entry\b)")


def is_feed(head: bytes) -> bool:
    return bool(_FEED.match(head))


def entries_as_lines(stream: Stream, encoding: str | None, warn: Callable[[str], None]) -> list[bytes]:
    """Returns a line for each entry of a feed. Google Merchant's elements lose their `g:`."""
    import feedparser

    headers = {"content-type": f"application/xml; charset={encoding}"} if encoding else None
    content = io.BytesIO(b"".join(stream.blocks()))  # Given anything but a file, feedparser might fetch it.
    try:
        feed = feedparser.parse(content, response_headers=headers, sanitize_html=False, resolve_relative_uris=False)
    except (ValueError, OverflowError) as error:
        raise InputError(f"{stream} is not a whole feed: {error}. Export it again.") from None
    if isinstance(fault := feed.get("bozo_exception"), SAXParseException):
        warn(
            f"{stream}, line {fault.getLineNumber()}: the XML is malformed ({fault.getMessage()}). "
            f"Check that {len(feed.entries):,} entries are all of them."
        )
    if not feed.entries:
        raise InputError(f"{stream} is a feed without entries. Give a file that holds data.")
    return [_line(_entry(dict(entry))) for entry in feed.entries]


def _entry(entry: dict[str, Any]) -> dict[str, Any]:
    tags = [tag["term"] for tag in entry.get("tags", [])]
    media = [*entry.get("media_thumbnail", []), *entry.get("media_content", []), *entry.get("links", [])]
    pictures = (each for each in media if each.get("type", "image").startswith("image"))
    row = {
        "id": entry.get("id") or entry.get("link"),
        "title": entry.get("title"),
        "link": entry.get("link"),
        "description": entry.get("summary"),
        "published": entry.get("published") or entry.get("updated"),
        "category": next(iter(tags), None),
        "tags": tags or None,
        "image": next((each.get("url") or each.get("href") for each in pictures), None),
    }
    return row | {name.removeprefix("g_"): value for name, value in entry.items() if name.startswith("g_")}


def _line(item: Any) -> bytes:
    return f"{json.dumps(item, default=str)}\n".encode()


def items_as_lines(file: Location, name: str) -> Iterator[bytes]:
    """Yields a line for each item of a JSON list of objects, or of the one such list that an object holds."""
    with file.open() as opened:
        start = 3 if opened.read(3) == codecs.BOM_UTF8 else 0
        opened.seek(start)
        prefix = _prefix_of_items(opened, name)
        opened.seek(start)
        yield from map(_line, ijson.items(opened, prefix))


def _prefix_of_items(file: Any, name: str) -> str:
    """Checks a whole JSON document against the limits, and returns ijson's path to the items of its list."""
    path: list[str] = []
    lists: dict[str, None] = {}
    items = 0
    item_bytes = 0

    def count(size: int) -> None:
        nonlocal item_bytes
        item_bytes += size
        if item_bytes > limits.LINE_BYTES:
            raise ValueError(f"it is longer than {limits.LINE_BYTES:,} bytes, which is the limit")

    in_list = 0  # This is the depth of the outermost list that is open.
    try:
        for event, value in ijson.basic_parse(watched(file, count), buf_size=2**12):
            if event == "map_key":
                path[-1] = value
            elif event in ("start_map", "start_array"):
                if event == "start_map" and 0 < in_list == len(path):
                    lists[".".join(path)] = None
                path.append("item")
                if event == "start_array" and not in_list:
                    in_list = len(path)
                if len(path) > limits.JSON_DEPTH:
                    raise ValueError(f"it nests deeper than {limits.JSON_DEPTH} levels, which is the limit")
            elif event in ("end_map", "end_array"):
                path.pop()
                if len(path) < in_list:
                    in_list = 0
                elif len(path) == in_list:
                    items += 1
                    item_bytes = 0
    except (ijson.JSONError, ValueError) as error:
        cause = str(error).removeprefix("b'").replace("\\n", "\n").partition("\n")[0].rstrip(".")
        cause = f"this is not JSON ({cause})" if isinstance(error, ijson.JSONError) else cause
        raise InputError(f"{name}, item {items + 1}: {cause}. Fix the file.") from None

    if len(lists) > 1:
        names = " and ".join(prefix.removesuffix(".item") for prefix in list(lists)[:5])
        raise InputError(f"{name} holds the lists {names}. Save the one you mean by itself.")
    if not lists:
        raise InputError(f"{name} holds no list of objects. Give a list with one object for each row, or JSON Lines.")
    return next(iter(lists))
