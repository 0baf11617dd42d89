"""Reads labelled sentences. A model made up and labelled all of those in the folder `labelled`.

A line `# Title | name: value; name: value` is a product. Each line after it is a sentence about that product: `+` if it
is fine, `-` if it invents something and `!` if it contradicts the product. Brackets mark the words that do so.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from modeling.kobe.product import ProductText

FOLDER = Path(__file__).with_name("labelled")
LABELS = {"+": "fine", "-": "invented", "!": "contradicting"}


class Sentence(NamedTuple):
    product: ProductText
    label: str
    text: str
    marked: list[range]  # These are the places of the bracketed characters in `text`.


def read_sentences(path: Path) -> Iterator[Sentence]:
    for line in filter(None, map(str.strip, path.read_text(encoding="utf-8").splitlines())):
        mark, rest = line[0], line[1:].strip()
        if mark == "#":
            title, _, listed = rest.partition("|")
            pairs = (pair.partition(":") for pair in listed.split(";"))
            attributes = {name.strip(): value.strip() for name, _, value in pairs if value.strip()}
            product = ProductText(title.strip() or None, attributes or None)
        else:
            found = enumerate(re.finditer(r"\[.*?\]", rest))
            marked = [range(each.start() - 2 * at, each.end() - 2 * at - 2) for at, each in found]
            yield Sentence(product, LABELS[mark], re.sub(r"\[(.*?)\]", r"\1", rest), marked)
