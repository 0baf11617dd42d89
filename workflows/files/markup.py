"""Turns HTML, WordPress's shortcodes and JSON's lists of paragraphs into plain text."""

import ast
import html
import json
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import polars as pl
from lxml import etree

from workflows.files.objects import cell_text

_BLOCKS = "p|div|br|hr|li|ul|ol|dl|dt|dd|h[1-6]|table|thead|tbody|tr|td|th|blockquote|section|article|img|body|html"
_TAG = rf"(?i)</[a-z][a-z0-9:]*\s*>|<(?:{_BLOCKS}|meta)(?:\s[^<>]*)?/?>|<!--|<!\[CDATA\["
_ENTITY = r"&(?:amp;)*(?:[a-zA-Z]{2,8}\d?\d?|#\d{1,7}|#[xX][0-9a-fA-F]{1,6});"
# Brackets are text, as in "[sic]", unless they close, or have a name with an underscore or a setting.
_SHORTCODE = r"\[(?:/[a-z][\w-]*|[a-z][a-z0-9]*_\w+(?: [^\[\]]*)?/?|[a-z][\w-]* [^\[\]]*=[\"'”][^\[\]]*)\]"


def plain_text(texts: pl.Series) -> pl.Series:
    """Removes markup and decodes entities. Text that only looks like markup, such as `size <M>`, stays."""
    texts = _where(texts, r"(?s)^(?:\[\s*(?:['\"].*)?\]|\{.*rendered.*\})$", _paragraphs)
    texts = _where(texts, f"{_TAG}|{_ENTITY}", without_html)
    return _where(texts, _SHORTCODE, _without_shortcodes)


def structured(text: str) -> Any:
    """Returns the list or the object that a cell spells in JSON or as Python does, or else the cell itself."""
    if text[:1] + text[-1:] in ("[]", "{}"):
        with suppress(ValueError, RecursionError):
            return json.loads(text, parse_int=str, parse_float=str, strict=False)
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            with warnings.catch_warnings(action="ignore"):
                value = ast.literal_eval(re.sub(r"""(?<=['"])\s+(?=['"])""", ", ", text))  # NumPy prints no commas.
            return value if isinstance(value, list | dict) else text
    return text


def _where(texts: pl.Series, pattern: str, clean: Callable[[str], str]) -> pl.Series:
    """Cleans only the texts that match a pattern, as few do."""
    places = texts.str.contains(pattern).fill_null(False).arg_true()
    return texts.clone().scatter(places, [clean(text) for text in texts.gather(places)]) if len(places) else texts


def _paragraphs(text: str) -> str:
    value = structured(text)
    joined = " ".join(cell_text(each) or "" for each in value) if isinstance(value, list) else cell_text(value)
    return (joined or "").encode(errors="replace").decode()


def without_html(markup: str) -> str:
    if "<" not in markup and "&" not in markup:
        return markup
    if not re.search(_TAG, markup):
        markup = re.sub(_ENTITY, lambda entity: html.unescape(re.sub("&(amp;)+(?=.)", "&", entity[0])), markup)
        if not re.search(r"</\w+>", markup):  # Otherwise the tags had been escaped, as in many feeds.
            return markup
    markup = re.sub(r"(?i)</?(?:html|body)\b[^<>]*>|<!\[CDATA\[|\]\]>|[\x00-\x08\x0b-\x1f]", " ", markup)
    spaced = re.sub(rf"(?i)</?(?:{_BLOCKS})\b", r" \g<0>", markup)
    root = etree.fromstring(f"<div>{spaced}".encode(), etree.HTMLParser(encoding="utf-8", huge_tree=True))
    etree.strip_elements(root, "script", "style", with_tail=False)
    return str(root.xpath("string()"))


def _without_shortcodes(text: str) -> str:
    closed = set(re.findall(r"\[/([a-z][\w-]*)\]", text))
    text = re.sub(r"\[([a-z][\w-]*)(?: [^\[\]]*)?\]", lambda code: " " if code[1] in closed else code[0], text)
    return re.sub(_SHORTCODE, " ", text)
