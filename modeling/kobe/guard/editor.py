"""Reads one product's description as it is written, as text, so that no way of tokenising a phrase gets past it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from modeling.kobe.guard import prose
from modeling.kobe.guard.claims import Claim, Evidence, LearntTerms
from modeling.kobe.guard.lexicon import any_of, fold
from modeling.kobe.product import ProductText
from modeling.scripts import HAN, UNSPACED, WORD

_REACH = 64  # bytes: longer than any term
# Refused a colour, a model finds the right one in the title. Refused one of these, it invents something else.
_UNANSWERABLE = ("material", "number")


class Guard:
    """What all of a model's editors share."""

    def __init__(self, learnt: LearntTerms, *word_lists: str) -> None:
        self.lexicon = learnt.lexicon(*word_lists)
        self.stem = re.compile(f"(?:{any_of(learnt.stems)})$")
        self.banned = banned_pattern(self.lexicon.banned)


def banned_pattern(phrases: Iterable[str]) -> re.Pattern:
    """For texts that are folded and squeezed."""
    return re.compile(any_of(filter(None, (_squeezed(fold(phrase)).strip() for phrase in phrases))))


def _squeezed(folded: str) -> str:
    """Spaces between Chinese characters hide nothing from a reader."""
    return re.sub(rf"(?<=[{UNSPACED}])\s+|\s+(?=[{UNSPACED}])", "", re.sub(r"\s+", " ", folded))


class Edited(NamedTuple):
    text: str
    unsupported: list[Claim]


@dataclass(frozen=True)
class Editor:
    guard: Guard
    product: ProductText
    blocks_claims: bool = True  # and the lists' banned phrases
    tidies: bool = True
    banned: Sequence[str] = ()  # further phrases, which always hold
    max_length: int | None = None
    strikes: bool = False  # past the opening, a clause with a material or a number is written, and then struck out
    refused: set[bytes] = field(default_factory=set, compare=False)  # what made a claim or a banned phrase

    @cached_property
    def evidence(self) -> Evidence:
        return Evidence(self.guard.lexicon, self.product)

    @cached_property
    def _bans(self) -> list[re.Pattern]:
        return [self.guard.banned] * self.blocks_claims + ([banned_pattern(self.banned)] if self.banned else [])

    @property
    def reads_along(self) -> bool:
        return self.blocks_claims or self.tidies or bool(self.banned)

    def accepts(self, written: bytes, piece: bytes) -> bool:
        """Whether a text that was acceptable so far may go on with this piece."""
        # What the piece can change lies at the end. What stands before that is only context.
        context = written[-2 * _REACH :]
        tail = fold((context + piece).decode(errors="ignore"))
        new = len(fold(context.decode(errors="ignore")))
        squeezed = _squeezed(tail)
        is_banned = any(ban.search(squeezed, max(len(squeezed) - _REACH // 2 - len(piece), 0)) for ban in self._bans)
        if is_banned or (self.blocks_claims and not self._is_supported(written + piece, tail, new)):
            self.refused.add(piece)
            return False
        return not (self.tidies and self._stutters(written + piece, tail))

    def _is_supported(self, written: bytes, tail: str, new: int) -> bool:
        evidence, last_end = self.evidence, 0
        for term in self.guard.lexicon.find(tail):
            last_end = term.end
            if evidence.supports(term) or evidence.may_begin_with(tail[term.start :]):
                continue
            if term.kind in _UNANSWERABLE and self._would_strike(written):
                continue
            if term.end >= new or evidence.may_begin_with(tail[term.start : new]):  # an older one met a dead end
                return False
        stem = self.guard.stem.search(tail, max(last_end, len(tail) - 8))
        return not stem or stem[0] in evidence.text or evidence.may_begin_with(stem[0]) or self._would_strike(written)

    def _would_strike(self, written: bytes) -> bool:
        if not self.strikes:
            return False
        text = self._parted(written.decode(errors="ignore"))
        return len(prose.sentences(text)) > 1 or len(prose.clauses(text)) > 1

    def _parted(self, text: str) -> str:
        return prose.split_joined_sentences(text, self.product.source) if self.tidies else text

    def _stutters(self, written: bytes, tail: str) -> bool:
        if (stutter := prose.stutter_at_end(tail)) and stutter not in self.evidence.text:
            return True
        text = written.decode(errors="ignore")
        if HAN.search(tail):
            loops = text.find(text[-prose.REPEATED_CHARACTERS :]) < len(text) - prose.REPEATED_CHARACTERS
            return loops or prose.ends_with_repeated_bigram(text)
        if not text[-1:].isalnum():  # no word was added
            return False
        words = WORD.findall(self._parted(text).lower())
        run = " ".join(words[-prose.REPEATED_WORDS :])
        return len(words) > prose.REPEATED_WORDS and f" {run} " in f" {' '.join(words[:-1])} "

    def finish(self, text: str, was_cut: bool) -> Edited:
        """The final check, for what was written at a dead end, where every way on was refused."""
        text = self._parted(text)
        if self.blocks_claims and self.strikes:
            self.refused.update(claim.text.encode() for claim in self.evidence.unsupported(text))
            text = prose.drop_clauses(text, self.evidence.unsupported)
        if self.tidies:
            text = prose.dedupe_sentences(text)
        if self._has_banned(text):
            text = "".join(each for each in prose.sentences(text) if not self._has_banned(each))
        if self.tidies or self.max_length:
            text = prose.trim_to_sentences(text, self.max_length, was_cut)
        text = "" if self._has_banned(text) else text.strip()
        return Edited(text, self.evidence.unsupported(text))

    def _has_banned(self, text: str) -> bool:
        return any(ban.search(_squeezed(fold(text))) for ban in self._bans)
