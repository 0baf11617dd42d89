"""Turns a product's text into rows of tokens. Preparation and serving both come through here."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from modeling.kobe.config import KobeConfig
from modeling.kobe.product import ProductText
from modeling.kobe.tokenizer import BOS, EOS, NOTHING, SEPARATOR, TextTokenizer
from modeling.rows import Ragged, Rows
from modeling.scripts import HAN

ASPECT_NAMES = {"a": "appearance", "b": "texture", "c": "function"}  # TaoDescribe names its aspects by letter.


def spaced(text: str) -> str:
    """Puts a space before a text that has no Chinese, so that its first word can be copied like any other.

    A word's token includes the space before it.
    """
    return text if HAN.search(text) else f" {text}"


@dataclass(frozen=True)
class Labels:
    """The attribute values seen in training, most frequent first."""

    aspects: list[str]
    user_categories: list[str]

    def aspect(self, name: str | None) -> str | None:
        """Returns the model's own word for an aspect, which may be asked for by its letter or by its name."""
        others = ASPECT_NAMES | {readable: letter for letter, readable in ASPECT_NAMES.items()}
        if name not in self.aspects and name in others and others[name] in self.aspects:
            return others[name]
        return name

    def extended(self, more: "Labels") -> "Labels":
        """Appends the new values of `more`. Known values keep their places, and so their embeddings."""
        return Labels(
            list(dict.fromkeys(self.aspects + more.aspects)),
            list(dict.fromkeys(self.user_categories + more.user_categories)),
        )


@dataclass(frozen=True)
class InputEncoder:
    """Tokenises titles, facts and descriptions, and numbers the labels."""

    config: KobeConfig
    tokenizer: TextTokenizer
    labels: Labels

    def encode(
        self,
        titles: Sequence[str],
        aspects: Sequence[str | None],
        user_categories: Sequence[str | None],
        facts: Sequence[Sequence[str]],
    ) -> Rows:
        title_tokens = self.tokenizer.encode_many(self._spaced(titles)).first(self.config.title_tokens)
        return Rows(
            {
                "row": np.arange(len(titles)),
                "aspect": _numbered(aspects, self.labels.aspects),
                "user_category": _numbered(user_categories, self.labels.user_categories),
            },
            {
                "title": Ragged.of(map(self.tokenizer.framed, title_tokens.tolist())),
                "knowledge": self._knowledge(facts),
            },
        )

    def fits(self, product: ProductText) -> bool:
        """Tells whether the model reads all of a product."""
        return len(self.tokenizer.encode(self._spaced([product.source]))[0]) <= self.config.title_tokens

    def targets(self, descriptions: Sequence[str]) -> Ragged:
        """Tokenises descriptions. One that is cut gets no end token, so the model never learns to stop mid-sentence."""
        limit = self.config.description_tokens + 2
        spaced_out = list(map(spaced, descriptions)) if self.config.copy else descriptions
        return self.tokenizer.encode_many(spaced_out).between(BOS, EOS).first(limit)

    def _spaced(self, sources: Sequence[str]) -> Sequence[str]:
        """Adds spaces after attributes' separators, so that a model that copies or is pretrained sees whole words."""
        if not (self.config.copy or self.config.backbone):
            return sources
        apart = [text if HAN.search(text) else re.sub(r"(;|(?<=\D):)(?=\S)", r"\1 ", text) for text in sources]
        return apart if self.config.backbone else list(map(spaced, apart))

    def _knowledge(self, facts: Sequence[Sequence[str]]) -> Ragged:
        """Joins each product's facts into one sequence of tokens, with separators between them."""
        numbers = {fact: number for number, fact in enumerate({fact for product in facts for fact in product})}
        tokens = self.tokenizer.encode_starts(list(numbers), self.config.fact_tokens)
        pieces = Ragged.from_lengths(np.append(tokens.values, [SEPARATOR, NOTHING]), np.append(tokens.lengths, [1, 1]))
        separator, nothing = len(numbers), len(numbers) + 1

        def parts(product: Sequence[str]) -> list[int]:
            listed = [part for fact in product[: self.config.facts] for part in (separator, numbers[fact])][1:]
            # Where nothing matched, the authors drew a random entry. We say that there is none.
            return listed if len(listed) > 1 or (listed and len(tokens[listed[0]])) else [nothing]

        return pieces.joined(Ragged.of(map(parts, facts)))


def _numbered(values: Sequence[str | None], known: list[str]) -> np.ndarray:
    numbers: dict[str | None, int] = {value: number for number, value in enumerate(known)}
    return np.array([numbers.get(value, 0) for value in values], np.int64)
