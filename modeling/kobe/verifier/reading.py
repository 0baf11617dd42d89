"""Reads a text into its words, its values such as colours and numbers, and what each value is said of."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

from modeling.kobe.guard.lexicon import HARMLESS, Lexicon
from modeling.kobe.verifier import context
from modeling.kobe.verifier.vocabulary import LONGEST_PHRASE, vocabulary
from modeling.kobe.verifier.words import Phrase, fold_in_place, phrases_in, words_of

CHOICE = "choice"  # This is the kind of a value such as "short", which has listed opposites.

_JOINERS = ("and", "or", "的", "色", "和", "与", "个")
_HEAD_WORDS = 2
_HEAD_REACH = 12
_SHORT_TEXT = 100


class Value(NamedTuple):
    """A material, colour, brand, number or choice, at its places among a text's words."""

    span: range
    kind: str
    meaning: str | Phrase


class Reading:
    """One text, be it a description or a fact of a product."""

    def __init__(self, text: str, lexicon: Lexicon) -> None:
        self.text = text
        self.folded = fold_in_place(text)
        self.words = words_of(text)
        self.phrases = list(phrases_in(self.words, LONGEST_PHRASE))
        self.negated = context.negated(self.folded, self.words)
        self._lexicon = lexicon

    @cached_property
    def advised(self) -> set[int]:
        return context.advised(self.folded, self.words)

    @cached_property
    def free_spans(self) -> list[range]:
        harmless = [term.span for term in self._listed if term.kind == HARMLESS and self.words[term.span[0]].is_han]
        return [*vocabulary().free_spans(self.words), *harmless]

    @cached_property
    def free(self) -> set[int]:
        """Gives the places of the words that claim nothing."""
        return {at for span in self.free_spans for at in span} - self.promises

    @cached_property
    def _listed(self) -> list[Value]:
        firsts = {word.start: at for at, word in enumerate(self.words)}
        lasts = {word.end: at for at, word in enumerate(self.words)}
        return [
            Value(range(firsts[term.start], lasts.get(term.end, firsts[term.start]) + 1), term.kind, term.meaning)
            for term in self._lexicon.find(self.folded)
            if term.start in firsts
        ]

    @cached_property
    def terms(self) -> list[Value]:
        """Gives the terms of the guard's word lists, except those within an idiom such as "golden hour"."""
        return [term for term in self._listed if term.kind != HARMLESS and not self._is_in_idiom(term.span)]

    @cached_property
    def values(self) -> list[Value]:
        """Gives the terms, the bare numbers and the choices."""
        taken = {at for term in self.terms for at in term.span}
        values = list(self.terms)
        for span, phrase in sorted(self.phrases, key=lambda found: -len(found[0])):
            if taken.isdisjoint(span) and not self._is_in_idiom(span):
                if len(span) == 1 and (number := vocabulary().number(self.words[span[0]])):
                    values.append(Value(span, "number", number))
                    taken.update(span)
                elif phrase in vocabulary().rivals:
                    values.append(Value(span, CHOICE, phrase))
                    taken.update(span)
        return values

    def _is_in_idiom(self, span: range) -> bool:
        return any(len(idiom) > len(span) and span[-1] in idiom for idiom in self._free_spans_at[span[0]])

    @cached_property
    def _free_spans_at(self) -> dict[int, list[range]]:
        spans = defaultdict(list)
        for span in self.free_spans:
            for at in span:
                spans[at].append(span)
        return spans

    @cached_property
    def _kinds_at(self) -> dict[int, str]:
        return {at: value.kind for value in self.values for at in value.span}

    @cached_property
    def promises(self) -> set[int]:
        """Gives the places of the words that promise something, such as "warranty", except in idioms."""
        spans = (span for span, phrase in self.phrases if phrase in vocabulary().promises)
        return {at for span in spans if not self._is_in_idiom(span) for at in span}

    def heads(self, value: Value) -> list[str]:
        """Returns the words that a value is said of, such as "strap" in "black and red strap"."""
        heads = list(self._following(value.span, value.kind))
        if heads and self.words[value.span[-1] + 1].is_han:
            return ["".join(heads)] if len(heads) == _HEAD_WORDS else []
        return heads

    def _following(self, span: range, kind: str) -> Iterator[str]:
        count = 0
        for at in range(span.stop, min(span.stop + _HEAD_REACH, len(self.words))):
            word = self.words[at]
            if word.clause != self.words[span[0]].clause or count == _HEAD_WORDS:
                return
            is_sibling = self._kinds_at.get(at) == kind
            if not count and (is_sibling or word.text in _JOINERS):
                continue
            if is_sibling or word.text in vocabulary().grammar:
                return
            count += 1
            yield word.stem

    def bounds(self, span: range) -> tuple[int, int]:
        """Returns where some words begin and end in the text."""
        return self.words[span[0]].start, self.words[span[-1]].end


def read(text: str, lexicon: Lexicon) -> Reading:
    """Reads a text. A short one is remembered, since a catalogue repeats its attributes and its set phrases."""
    return (_remembered if len(text) <= _SHORT_TEXT else Reading)(text, lexicon)


_remembered = lru_cache(2**11)(Reading)
