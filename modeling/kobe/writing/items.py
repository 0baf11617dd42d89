"""Mends the items of a list such as "has a round neck, long sleeves", where a small model loses track of the names."""

import re

from modeling.kobe.product import ProductText, is_affirmation, is_denial, readable_name
from modeling.kobe.verifier.vocabulary import vocabulary
from modeling.kobe.verifier.words import words_of

_LIST = re.compile(r"(?<=, has )[^.]+")
_BETWEEN_ITEMS = re.compile(r"(,? and |, )")
_ARTICLE = re.compile(r"^an? ")


def name_values(text: str, product: ProductText) -> str:
    """Puts an attribute's name after its value, where the text has no word there or a wrong one.

    With `Hem: flared` and `Pockets: 2`, "flared" becomes "flared hem", and "2 sleeves" becomes "2 pockets".
    """
    title = (product.title or "").lower()
    pairs = [
        (value.lower(), readable_name(name).lower())
        for name, value in (product.attributes or {}).items()
        if _names_a_part(readable_name(name)) and not (is_denial(value) or is_affirmation(value))
    ]
    stated = {f"{value} {name}" for value, name in pairs}
    unnamed = {
        value: name.removesuffix("s") if value in ("1", "one") else name
        for value, name in pairs
        if " " not in value and value not in title and name.removesuffix("s") not in f"{value} {text.lower()}"
    }

    def mended(item: str, is_whole: bool) -> str:
        words = _ARTICLE.sub("", item).lower()
        if words in unnamed:
            return f"{item} {unnamed.pop(words)}" if is_whole else item
        value = words.rpartition(" ")[0]
        if value in unnamed and words not in stated and words not in product.source.lower():
            return f"{item.rpartition(' ')[0]} {unnamed.pop(value)}"
        return item

    def mended_list(found: re.Match) -> str:
        parts = [*_BETWEEN_ITEMS.split(found[0]), "", ""]
        for at in range(0, len(parts) - 2, 2):
            # In "red and white stripes", "red" is no item of its own.
            item = mended(parts[at], is_whole=parts[at + 1] != " and " or parts[at + 2].lower() in stated)
            if item != parts[at] and parts[at + 1] == " and ":
                parts[at + 1] = ", " if any("and" in each for each in parts[at + 3 :: 2]) else ", and "
            parts[at] = item
        return "".join(parts)

    return _LIST.sub(mended_list, text)


def _names_a_part(name: str) -> bool:
    """Tells whether a name is one word such as "hem", and no heading such as "features"."""
    return name.isalpha() and not any(vocabulary().free_spans(words_of(name)))
