"""Checks which of a text's claims its product supports. Only the title and attributes count, not an encyclopedia."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from modeling.kobe.guard.lexicon import HARMLESS, Lexicon, Term, fold
from modeling.kobe.product import ProductText
from modeling.manifest import read_json
from modeling.scripts import UNSPACED

_BRAND_ATTRIBUTE = re.compile("brand|vendor|manufacturer|品牌")
_ORDINARY_USES = 3  # A brand that this many other products' descriptions name is also an ordinary word.
_STEM = re.compile(f"[{UNSPACED}]+|[a-z]{{3,}}")
_STEM_SHARE = 0.5
_STEM_USES = 3


class Claim(NamedTuple):
    """A material, colour, brand or number that a text states."""

    kind: str
    text: str


class Evidence:
    """The claims that one product's title and attributes support."""

    def __init__(self, lexicon: Lexicon, product: ProductText) -> None:
        self._lexicon = lexicon
        pairs = (product.attributes or {}).items()
        self.text = fold("\n".join([product.title or "", *(value for _, value in pairs)]))
        terms = list(lexicon.find(self.text))
        self._supported = {meaning for term in terms for meaning in lexicon.implied_by(term.meaning)}
        self._measures = [lexicon.measures_under(*pair) for pair in pairs]

        # Texts are written piece by piece, and "black" may be on its way to "blackberry".
        self._words = sorted(set(re.findall(r"[^\W\d]+", self.text, re.ASCII)))
        self.spellings = sorted({*(term.text for term in terms), *lexicon.spellings(self._supported)})

    def supports(self, term: Term) -> bool:
        if term.kind == HARMLESS or term.meaning in self._supported:
            return True
        number, _, unit = term.meaning.partition(" ")
        return any(number in numbers and unit in units for numbers, units in self._measures)

    def may_begin_with(self, text: str) -> bool:
        """Tells whether a text could be the beginning of a supported term, or of one of the product's own words."""
        # In a sorted list, whatever begins with a text comes straight after it. A whole word is not its own beginning.
        word, spelling = bisect_right(self._words, text), bisect_left(self.spellings, text)
        following = self._words[word : word + 1] + self.spellings[spelling : spelling + 1]
        return any(each.startswith(text) for each in following)

    def unsupported(self, text: str) -> list[Claim]:
        """Returns the distinct claims in a text that the product does not support."""
        terms = self._lexicon.find(fold(text))
        return list(dict.fromkeys(Claim(term.kind, term.text) for term in terms if not self.supports(term)))


@dataclass(frozen=True)
class LearntTerms:
    """The terms that the training data and the user add to the shipped word lists."""

    brands: list[str] = field(default_factory=list)
    # Stems are beginnings, such as 牛 and "synth", that usually go on to a claim. Refusing only the claim's end would
    # leave half a word.
    stems: list[str] = field(default_factory=list)
    word_list: str = ""  # This is the text of the user's word list.

    @classmethod
    def load(cls, path: Path) -> "LearntTerms":
        return cls(**read_json(path)) if path.exists() else cls()

    def lexicon(self, *more: str) -> Lexicon:
        return Lexicon("\n".join(["[brands]", *self.brands]), self.word_list, *more)

    @classmethod
    def from_data(cls, products: Sequence[ProductText], descriptions: Sequence[str], word_list: str) -> "LearntTerms":
        """Learns brands from the products' attributes, and stems from their descriptions."""
        known = Lexicon(word_list)
        folded = list(map(fold, descriptions))

        pairs = (pair for product in products for pair in (product.attributes or {}).items())
        named = {" ".join(fold(value).split()) for name, value in pairs if _BRAND_ATTRIBUTE.search(fold(name))}
        brands = sorted(each for each in named if re.fullmatch(r"\w[^,>]{1,39}", each) and each not in known)

        lexicon = cls(brands, [], word_list).lexicon()
        unsupported = Counter(
            claim.text
            for product, description in zip(products, descriptions, strict=True)
            for claim in Evidence(lexicon, product).unsupported(description)
        )
        brands = [brand for brand in brands if unsupported[brand] + unsupported[f"{brand}s"] < _ORDINARY_USES]
        return cls(brands, _stems(known, folded), word_list)


def _stems(lexicon: Lexicon, texts: Iterable[str]) -> list[str]:
    text = "\n".join(texts)
    terms = (term.text for term in lexicon.find(text) if term.kind not in (HARMLESS, "number"))
    begun = Counter(term[:end] for term in terms for end in range(1, len(term)))
    common = {stem: uses for stem, uses in begun.items() if uses >= _STEM_USES and _STEM.fullmatch(stem)}
    return sorted(stem for stem, uses in common.items() if uses >= _STEM_SHARE * _count_beginnings(text, stem))


def _count_beginnings(text: str, stem: str) -> int:
    return len(re.findall(f"{stem}(?<![a-z]{stem})", text)) if stem.isascii() else text.count(stem)
