"""Grounds the rows of one data set, with its word list and with what its labels tell."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from knowledge.entries import Entry
from modeling.kobe.grounding import Grounded, ground, words_by_label
from modeling.kobe.guard.lexicon import Lexicon
from modeling.kobe.product import ProductText
from workflows.products.readers.rows import LABELS

_ROWS_READ = 5000


@dataclass(frozen=True)
class Grounder:
    lexicon: Lexicon
    label_words: dict[str, dict[str | None, set[str]]]  # For each kind of label, this gives each value's words.

    @classmethod
    def of(cls, sample: pl.DataFrame, word_list: str) -> "Grounder":
        some = sample.sample(min(len(sample), _ROWS_READ), seed=0)
        descriptions = some["description"].to_list()
        return cls(Lexicon(word_list), {kind: words_by_label(some[kind].to_list(), descriptions) for kind in LABELS})

    def ground(
        self, product: ProductText, row: dict[str, Any], entries: Sequence[Entry], fits: Callable[[ProductText], bool]
    ) -> Grounded:
        """Grounds a product whose `row` has its description and its labels."""
        told = {word for kind in LABELS for word in self.label_words[kind].get(row[kind], ())}
        return ground(product, row["description"], self.lexicon, entries, fits, label_words=told)
