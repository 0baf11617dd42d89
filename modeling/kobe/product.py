"""What KOBE is told about a product. Preparation and serving both come through here."""

import unicodedata
from collections.abc import Mapping
from typing import NamedTuple

MAX_ATTRIBUTES, MAX_VALUE = 200, 2000


class ProductText(NamedTuple):
    title: str | None
    attributes: Mapping[str, str] | None = None

    @property
    def source(self) -> str:
        """What the title encoder reads. Attributes are sorted, so that their order cannot matter."""
        pairs = [f"{name}:{value}" for name, value in sorted((self.attributes or {}).items())]
        text = ";".join([self.title, *pairs] if self.title else pairs)
        return unicodedata.normalize("NFC", " ".join(text.split()))

    @property
    def values(self) -> list[str]:
        """What a description should mention. An attribute may have several, with commas between them."""
        listed = (part.strip() for _, value in sorted((self.attributes or {}).items()) for part in value.split(","))
        return list(dict.fromkeys(filter(None, listed)))

    @property
    def subject(self) -> str:
        """Where to look for entities. An attribute's name, such as "style", is none."""
        if not self.attributes:
            return self.title or ""
        return " ".join([self.title or "", *(value for _, value in sorted(self.attributes.items()))]).strip()
