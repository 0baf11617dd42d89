"""Entries, and the one spelling under which names are stored and looked up."""

import html
import re
import unicodedata
from typing import NamedTuple

MAX_TEXT = 240

_TAG = re.compile(r"</?(?:a|b|i|em|strong|span|sup|sub|br|p)(?:\s[^<>]*)?/?>", re.IGNORECASE)
_SENSE = re.compile(r"(?<=\S)\s*(?:\(.+\)|\[.+\])$")
_WHOLE_SENTENCES = re.compile(r".{60,}(?:[。！？]|[.!?](?=\s))")


class Entry(NamedTuple):
    """An encyclopedia's entity, with the text that describes it."""

    entity: str  # The name includes its sense, if it has one, as in 苹果（蔷薇科果实）.
    text: str


class Alias(NamedTuple):
    """Another name by which a title may mention an entity."""

    mention: str
    entity: str


def fold(text: str) -> str:
    """Removes differences of case, character width and spacing from a text."""
    # NFKC would replace these marks too, but it runs many times faster on a text that is already normalised.
    text = text.replace("，", ",").replace("（", "(").replace("）", ")").replace("：", ":").replace("；", ";")
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def mention_of(name: str) -> str:
    """Returns what a title would call an entity: its folded name without the sense."""
    return _SENSE.sub("", fold(name))


def clean_abstract(raw: str) -> str:
    """Returns the opening of an abstract as plain text, cut at the end of a sentence where possible."""
    text = " ".join(html.unescape(_TAG.sub("", raw)).replace("|||", " ").split())
    if len(text) <= MAX_TEXT:
        return text
    sentences = _WHOLE_SENTENCES.match(text, 0, MAX_TEXT)
    return sentences.group() if sentences else text[:MAX_TEXT]
