"""From a product's text to rows of tokens. Preparation and serving both come through here."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from modeling.kobe.config import KobeConfig
from modeling.kobe.tokenizer import BOS, EOS, NOTHING, SEPARATOR, TextTokenizer
from modeling.rows import Ragged, Rows


@dataclass(frozen=True)
class Labels:
    """The attribute values seen in training, most frequent first. The first stands in for a missing one."""

    aspects: list[str]
    user_categories: list[str]

    def extended(self, more: "Labels") -> "Labels":
        """Known values keep their places, and so their embeddings."""
        return Labels(
            list(dict.fromkeys(self.aspects + more.aspects)),
            list(dict.fromkeys(self.user_categories + more.user_categories)),
        )


@dataclass(frozen=True)
class InputEncoder:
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
        title_tokens = self.tokenizer.encode(titles)
        return Rows(
            {
                "row": np.arange(len(titles)),
                "aspect": _numbered(aspects, self.labels.aspects),
                "user_category": _numbered(user_categories, self.labels.user_categories),
            },
            {
                "title": Ragged.of(tokens[: self.config.title_tokens] or [NOTHING] for tokens in title_tokens),
                "knowledge": self._knowledge(facts),
            },
        )

    def targets(self, descriptions: Sequence[str]) -> Ragged:
        """A description that is cut gets no end token, so the model does not learn to stop mid-sentence."""
        limit = self.config.description_tokens + 2
        return Ragged.of([BOS, *tokens, EOS][:limit] for tokens in self.tokenizer.encode(descriptions))

    def _knowledge(self, facts: Sequence[Sequence[str]]) -> Ragged:
        distinct = list({fact for product in facts for fact in product})
        tokens = dict(zip(distinct, self.tokenizer.encode_starts(distinct, self.config.fact_tokens), strict=True))

        def joined(product: Sequence[str]) -> list[int]:
            sequence: list[int] = []
            for fact in product[: self.config.facts]:
                sequence += [SEPARATOR, *tokens[fact]]
            # Where nothing matched, the authors drew a random entry. We say that there is none.
            return sequence[1:] or [NOTHING]

        return Ragged.of(map(joined, facts))


def _numbered(values: Sequence[str | None], known: list[str]) -> np.ndarray:
    numbers: dict[str | None, int] = {value: number for number, value in enumerate(known)}
    return np.array([numbers.get(value, 0) for value in values], np.int64)
