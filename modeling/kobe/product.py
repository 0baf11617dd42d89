"""The text that KOBE is given about a product. Preparation and serving both come through here."""

import re
import unicodedata
from collections.abc import Mapping
from typing import NamedTuple

MAX_ATTRIBUTES = 200
MAX_VALUE = 2000

_DENIALS = {"no", "n", "none", "false", "0", "not available", "not included", "否", "无", "没有", "不支持", "不含"}
_AFFIRMATIONS = {"yes", "y", "true", "是", "有", "支持"}
_PLACEHOLDERS = {"", "n/a", "na", "null", "unknown", "tbd", "not applicable", "not specified", "未知", "不详"}


class ProductText(NamedTuple):
    """A product's title and attributes, either of which may be missing."""

    title: str | None
    attributes: Mapping[str, str] | None = None

    @property
    def source(self) -> str:
        """Returns the text that the title encoder reads. Attributes are sorted, so that their order cannot matter."""
        pairs = [f"{name}:{value}" for name, value in sorted((self.attributes or {}).items())]
        text = ";".join([self.title, *pairs] if self.title else pairs)
        return unicodedata.normalize("NFC", " ".join(text.split()))

    @property
    def values(self) -> list[str]:
        """Returns the values that a description should mention. An attribute may list several, between commas."""
        listed = (part.strip() for _, value in sorted((self.attributes or {}).items()) for part in value.split(","))
        return list(dict.fromkeys(filter(None, listed)))

    @property
    def subject(self) -> str:
        """Returns the text to search for entities. It leaves out attributes' names, such as "style", which are none."""
        if not self.attributes:
            return self.title or ""
        return " ".join([self.title or "", *(value for _, value in sorted(self.attributes.items()))]).strip()


def readable_name(name: str) -> str:
    """Spells an attribute's name as words, so that `PrimaryColor` and `primary_color` are both "Primary color"."""
    words = re.sub(r"(?<=[a-z])[A-Z](?=[a-z])", lambda found: f" {found[0].lower()}", name).replace("_", " ").strip()
    return words[:1].upper() + words[1:]


def split_list(value: str) -> list[str]:
    """Splits an attribute's value at its commas, except at one within a number, as in "1,5 L"."""
    return [part.strip() for part in re.split(r"(?<!\d),|,(?!\d)", value)]


def is_denial(value: str) -> bool:
    """Tells whether an attribute's value says that the product lacks what the attribute names."""
    return _bare(value) in _DENIALS


def is_affirmation(value: str) -> bool:
    """Tells whether an attribute's value says that the product has what the attribute names."""
    return _bare(value) in _AFFIRMATIONS


def is_placeholder(value: str) -> bool:
    """Tells whether an attribute's value only says that nothing is known."""
    return _bare(value) in _PLACEHOLDERS


def _bare(value: str) -> str:
    return value.strip(" .。!-–—?").casefold()
