"""Parses a product's attributes, from one cell of pairs or from a cell for each."""

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any

from modeling.kobe.product import MAX_ATTRIBUTES, MAX_VALUE
from workflows.files.markup import structured, without_html
from workflows.files.objects import cell_text
from workflows.files.values import MAX_ID, NULLS

Pair = tuple[str, Any]  # A malformed pair has an empty name.

MALFORMED = (
    f"the attributes are not up to {MAX_ATTRIBUTES} pairs of a name and a value. "
    "Write them as a JSON object, as `name: value; name: value` or as `name#value*name#value`."
)
# A shop's software files a product under one of these, which says nothing of the product.
_KINDS_OF_LISTING = ("simple", "variable", "variation", "configurable", "grouped", "external", "virtual")
_NAME_AHEAD = r"(?=\s*[^\W\d][^,，;；|:：=]{0,40}[:：=](?!//))"


def pairs_in(text: str) -> list[Pair]:
    """Splits a cell into names and values."""
    found = structured(text)
    if isinstance(found, dict):
        return list(found.items())
    if isinstance(found, list):
        return [pair for item in found for pair in _pairs_of_item(item)]
    if text.startswith("{"):
        return [("", text)]
    if re.match(r"[^:：=;；]+#", text):
        pairs = [re.split("#", item, maxsplit=1) for item in re.split(r"\*(?=[^*#]+#)", text)]
    else:
        # A comma or a bar ends a pair only if a name follows. Otherwise it stands between the values of one name.
        items = re.split(rf"[;；\r\n]|\|{_NAME_AHEAD}", text)
        if len(items) == 1:
            items = re.split(f"[,，]{_NAME_AHEAD}", text)
        pairs = [re.split("[:：=]", re.sub(r"\s*\|\s*", ",", item.strip("| ")), maxsplit=1) for item in items]
    return [(pair[0], pair[1]) if len(pair) == 2 else ("", pair[0]) for pair in pairs]


def _pairs_of_item(item: Any) -> list[Pair]:
    """Reads one item of a list of attributes, such as `{"name": "colour", "value": "navy"}`."""
    if not isinstance(item, dict):
        return [tuple(item)] if isinstance(item, list) and len(item) == 2 else pairs_in(cell_text(item) or "")
    keys = {str(key).lower(): value for key, value in item.items()}
    names = [keys[key] for key in ("name", "key", "label", "attribute", "attribute_code", "code") if key in keys]
    values = [keys[key] for key in ("value", "values", "option", "options") if key in keys]
    return [(names[0], values[0])] if names and values else list(item.items())


def _texts(value: Any) -> Iterator[str]:
    """Yields each of a name's values. An object, such as a brand with an id, stands for its own name."""
    value = structured(value) if isinstance(value, str) else value
    if isinstance(value, list):
        for each in value:
            yield from _texts(each)
    elif isinstance(value, dict) and isinstance(value.get("name"), str):
        yield value["name"]
    else:
        yield cell_text(value) or ""


def _clean(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(without_html(text).encode(errors="replace").decode().split()))


def as_json(pairs: Iterable[Pair]) -> str | None:
    """Returns the attributes as a JSON object, in which the values of one name are joined.

    Returns None where there are no attributes, and "" where they are malformed.
    """
    values: dict[str, list[str]] = {}
    for key, value in pairs:
        name = _clean(str(key))
        for text in map(_clean, _texts(value)):
            is_listing = text.lower() in _KINDS_OF_LISTING and re.fullmatch("(product.?)?type", name.lower())
            if text and text not in NULLS and not is_listing:
                values.setdefault(name, []).append(text)

    joined = {key: ",".join(texts) for key, texts in sorted(values.items())}
    if len(joined) > MAX_ATTRIBUTES or not all(0 < len(k) <= MAX_ID and len(v) <= MAX_VALUE for k, v in joined.items()):
        return ""
    return json.dumps(joined, ensure_ascii=False) if joined else None
