"""Formats a written text for a shop's cell, so that neither the shop nor a spreadsheet can take it for code."""

import html
import re
from collections.abc import Sequence

from workflows.files.delimited import FORMULA

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff\ufffe\uffff]")
# These begin WordPress's shortcodes, Magento's directives and WooCommerce's escaped line breaks.
_SHOP_CODE = re.compile(r"[\[\]{}\\]")


def as_html(text: str, bullets: Sequence[str] = ()) -> str:
    """Returns one line of HTML, with a paragraph for each line of the text and then a list of the bullets."""
    paragraphs = "".join(f"<p>{line}</p>" for line in map(_escaped, text.splitlines()) if line)
    items = "".join(f"<li>{line}</li>" for line in map(_escaped, bullets) if line)
    return f"{paragraphs}<ul>{items}</ul>" if items else paragraphs


def as_plain(text: str, bullets: Sequence[str] = ()) -> str:
    """Returns one line of plain text that has no tag and does not begin as a formula does.

    An apostrophe would guard a formula too, but the shop would publish it.
    """
    line = _one_line(" • ".join([text, *bullets]))
    line = re.sub(r"<([a-zA-Z/!?][^<>]*)(>?)", lambda tag: f"‹{tag[1]}{'›' if tag[2] else ''}", line)
    line = re.sub(r'\\+(?="|$)', "", line)  # PHP's CSV reader would take the next quote for an escaped one.
    line = re.sub(rf"^(?:(?!\s*-\d){FORMULA})+", "", line).strip()
    return re.sub("^-", "−", line)  # What is left is a negative number, which keeps its sign.


def _escaped(text: str) -> str:
    return _SHOP_CODE.sub(lambda found: f"&#{ord(found[0])};", html.escape(_one_line(text), quote=False))


def _one_line(text: str) -> str:
    return " ".join(_UNPRINTABLE.sub(" ", text).split())
