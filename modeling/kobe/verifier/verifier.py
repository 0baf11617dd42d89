"""Verifies texts about one product, whoever wrote them."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from modeling.kobe.guard.lexicon import Lexicon
from modeling.kobe.product import ProductText
from modeling.kobe.verifier.claims import Claim, Strictness, find_claims
from modeling.kobe.verifier.faults import row_faults, text_faults
from modeling.kobe.verifier.sources import Sources
from modeling.kobe.verifier.vocabulary import vocabulary

# A person's text gets the benefit of the doubt. A model's does not: it can write another, and may be published unread.
BALANCED = Strictness(threshold=-0.5, doubts_borderline=False)
CAUTIOUS = Strictness(threshold=-2.5, doubts_borderline=True)


class Verdict(NamedTuple):
    """A text's claims, and a sentence for each of its other faults."""

    claims: list[Claim]
    faults: list[str]

    @property
    def unsupported(self) -> list[Claim]:
        return [claim for claim in self.claims if not claim.is_supported]

    @property
    def passes(self) -> bool:
        return not (self.unsupported or self.faults)


class Verifier:
    """Checks texts against a product's row. `entries` are encyclopedia entries, each an entity with its text."""

    def __init__(
        self,
        product: ProductText,
        lexicon: Lexicon,
        entries: Sequence[tuple[str, str]] = (),
        strictness: Strictness = BALANCED,
    ) -> None:
        self._sources = Sources(product, lexicon)
        self._entries = entries
        self._strictness = strictness

    @cached_property
    def row_faults(self) -> list[str]:
        return list(row_faults(self._sources))

    def verify(self, text: str) -> Verdict:
        """Gives the verdict on a text, which leaves out the faults of the row itself."""
        return Verdict(self.claims(text), list(text_faults(text, self._sources)))

    def claims(self, text: str) -> list[Claim]:
        return find_claims(text, self._sources, self._entries, self._strictness)

    def unsupported(self, text: str) -> list[Claim]:
        return [claim for claim in self.claims(text) if not claim.is_supported]

    def coverage(self, text: str) -> list[bool]:
        """Tells, for the title and each attribute that the product has, whether a text says something of it."""
        said = Sources(ProductText(text), self._sources.lexicon).stated.keys() - vocabulary().grammar_phrases
        return [not said.isdisjoint(fact.keys) for fact in self._sources.facts if fact.keys]
