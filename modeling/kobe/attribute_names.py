"""Spells attributes' names as a model learnt them, since its tokenizer tells `Colour` from `colour`."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from modeling.bundle import Bundle
from modeling.kobe.product import ProductText

_NAME = re.compile(r"(?:^|;)([^;:]+):")


@dataclass(frozen=True)
class AttributeNames:
    """The usual spelling of each name, and any others that the model has seen."""

    usual: dict[str, str]  # The keys are case-folded.
    seen: frozenset[str] = frozenset()

    @classmethod
    def of(cls, products: Iterable[ProductText], inherited: "AttributeNames | None" = None) -> "AttributeNames":
        """Picks one spelling of each name for training: a parent model's, or else the commonest."""
        counts = Counter(name for product in products for name in product.attributes or ())
        return cls(_commonest(counts) | (inherited.usual if inherited else {}))

    @classmethod
    def stored(cls, bundle: Bundle) -> "AttributeNames":
        """Reads the names from a bundle's training examples."""
        sources = bundle.training_sources()
        counts = Counter(name for source in sources for name in _NAME.findall(source))
        return cls(_commonest(counts), frozenset(counts))

    def respell(self, product: ProductText) -> ProductText:
        """Returns the product with the model's spellings. The values of names that differ only by case are joined."""
        values: dict[str, list[str]] = {}
        for name, value in (product.attributes or {}).items():
            values.setdefault(name if name in self.seen else self.usual.get(name.casefold(), name), []).append(value)
        return (
            product._replace(attributes={name: ",".join(each) for name, each in values.items()}) if values else product
        )


def _commonest(counts: Counter[str]) -> dict[str, str]:
    return {name.casefold(): name for name, _ in reversed(counts.most_common())}
