"""Reads one product's description as it is written, as text, so that no way of tokenising a phrase gets past it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from modeling.kobe.guard import prose
from modeling.kobe.guard.claims import Claim, Evidence, LearntTerms
from modeling.kobe.guard.lexicon import any_of, fold
from modeling.kobe.guard.screen import Screen, endings_of
from modeling.kobe.product import ProductText
from modeling.scripts import HAN, UNSPACED, WORD

_REACH = 64  # This many bytes is longer than any term.
# Refused a colour, a model finds the right one in the title. Refused one of these kinds, it invents something else.
_KINDS_TO_STRIKE = ("material", "number")
_SPACES = re.compile(r"\s+")
_SPACE_BESIDE_CHINESE = re.compile(f" (?:(?<=[{UNSPACED}] )|(?=[{UNSPACED}]))")


class Guard:
    """The lexicon and patterns that all of a model's editors share."""

    def __init__(self, learnt: LearntTerms, *word_lists: str) -> None:
        self.lexicon = learnt.lexicon(*word_lists)
        self.stem = re.compile(f"(?:{any_of(learnt.stems)})$")
        self.banned = banned_pattern(self.lexicon.banned)
        self.endings = endings_of([*self.lexicon.claim_words, *learnt.stems, *_as_compared(self.lexicon.banned)])

    def objections_to(self, text: str) -> list[str]:
        """Gives a sentence about the first phrase in a text that the word lists ban, if there is one."""
        found = self.banned.search(squeezed(fold(text)))
        return [f"The text has the banned phrase “{found[0]}”."] if found else []


def banned_pattern(phrases: Iterable[str]) -> re.Pattern:
    """Compiles a pattern that finds any of these phrases in a text that has been folded and squeezed."""
    return re.compile(any_of(_as_compared(phrases)))


def _as_compared(phrases: Iterable[str]) -> Iterable[str]:
    return filter(None, (squeezed(fold(phrase)).strip() for phrase in phrases))


def squeezed(folded: str) -> str:
    """Collapses spaces, and removes those beside Chinese characters, where they hide nothing from a reader."""
    return _SPACE_BESIDE_CHINESE.sub("", _SPACES.sub(" ", folded))


class Edited(NamedTuple):
    """A finished description, with the unsupported claims that remain in it."""

    text: str
    unsupported: list[Claim]


@dataclass(frozen=True)
class Editor:
    """Accepts or refuses each piece of one product's description, and cleans up the finished text."""

    guard: Guard
    product: ProductText
    blocks_claims: bool = True  # This also blocks the word lists' banned phrases.
    tidies: bool = True
    banned: Sequence[str] = ()  # These further phrases are always banned.
    max_length: int | None = None
    # If set, past the opening a clause with an unsupported material or number is written, and then struck out.
    strikes: bool = False
    # This collects the text that was refused for making a claim or a banned phrase.
    refused: set[bytes] = field(default_factory=set, compare=False)

    @cached_property
    def evidence(self) -> Evidence:
        return Evidence(self.guard.lexicon, self.product)

    @cached_property
    def _bans(self) -> list[re.Pattern]:
        bans = []
        if self.blocks_claims:
            bans.append(self.guard.banned)
        if self.banned:
            bans.append(banned_pattern(self.banned))
        return bans

    @cached_property
    def _screen(self) -> Screen:
        endings = self.guard.endings | endings_of(_as_compared(self.banned)) if self.banned else self.guard.endings
        return Screen(endings, self.evidence.spellings)

    @property
    def reads_along(self) -> bool:
        """Tells whether the editor has to see each token as it is written."""
        return self.blocks_claims or self.tidies or bool(self.banned)

    def accepts(self, written: bytes, piece: bytes) -> bool:
        """Tells whether a text that was acceptable so far may go on with this piece."""
        return self._screen.passes(written, piece) or self.reads_well(written, piece)

    def reads_well(self, written: bytes, piece: bytes) -> bool:
        """Gives the answer of `accepts` by reading the text's whole end."""
        # What the piece can change lies at the end. What stands before that is only context.
        context = written[-2 * _REACH :]
        tail = fold((context + piece).decode(errors="ignore"))
        new = len(fold(context.decode(errors="ignore")))

        plain = squeezed(tail)
        is_banned = any(ban.search(plain, max(len(plain) - _REACH // 2 - len(piece), 0)) for ban in self._bans)
        if is_banned or (self.blocks_claims and not self._is_supported(written + piece, tail, new)):
            self.refused.add(piece)
            return False
        return not (self.tidies and self._stutters(written + piece, tail))

    def _is_supported(self, written: bytes, tail: str, new: int) -> bool:
        """Tells whether the folded `tail`, whose latest piece starts at `new`, adds no claim that must be refused."""
        evidence = self.evidence
        last_end = 0
        for term in self.guard.lexicon.find(tail):
            last_end = term.end
            if evidence.supports(term) or evidence.may_begin_with(tail[term.start :]):
                continue
            if term.kind in _KINDS_TO_STRIKE and self._would_strike(written):
                continue
            # An older unsupported term was written at a dead end, and is not held against this piece.
            if term.end >= new or evidence.may_begin_with(tail[term.start : new]):
                return False

        stem = self.guard.stem.search(tail, max(last_end, len(tail) - 8))
        return not stem or stem[0] in evidence.text or evidence.may_begin_with(stem[0]) or self._would_strike(written)

    def _would_strike(self, written: bytes) -> bool:
        """Tells whether the text is past its opening clause, so that `finish` would strike out a claim made here."""
        if not self.strikes:
            return False
        text = self._parted(written.decode(errors="ignore"))
        return len(prose.sentences(text)) > 1 or len(prose.clauses(text)) > 1

    def _parted(self, text: str) -> str:
        return prose.split_joined_sentences(text, self.product.source) if self.tidies else text

    def _stutters(self, written: bytes, tail: str) -> bool:
        """Tells whether the text ends in a stutter, or in a label or a run of words or characters that loops."""
        if (stutter := prose.stutter_at_end(tail)) and stutter not in self.evidence.text:
            return True
        text = written.decode(errors="ignore")
        if tail.rstrip().endswith(":") and prose.ends_with_looping_label(self._parted(text)):
            return True
        if HAN.search(tail):
            loops = text.find(text[-prose.REPEATED_CHARACTERS :]) < len(text) - prose.REPEATED_CHARACTERS
            return loops or prose.ends_with_repeated_bigram(text)
        if not text[-1:].isalnum():  # No word was added.
            return False

        words = WORD.findall(self._parted(text).lower())
        run = " ".join(words[-prose.REPEATED_WORDS :])
        return len(words) > prose.REPEATED_WORDS and f" {run} " in f" {' '.join(words[:-1])} "

    def finish(self, text: str, was_cut: bool) -> Edited:
        """Cleans up a finished text. This also checks what was written at a dead end, where every token was refused."""
        text = self._parted(text)
        if self.blocks_claims and self.strikes:
            self.refused.update(claim.text.encode() for claim in self.evidence.unsupported(text))
            text = prose.drop_clauses(text, self.evidence.unsupported)
        if self.tidies:
            text = prose.dedupe_sentences(prose.dedupe_labels(text))
        if self.has_banned(text):
            text = "".join(each for each in prose.sentences(text) if not self.has_banned(each))
        if self.tidies or self.max_length:
            text = prose.trim_to_sentences(text, self.max_length, was_cut)
        text = "" if self.has_banned(text) else text.strip()
        return Edited(text, self.evidence.unsupported(text))

    def has_banned(self, text: str) -> bool:
        return any(ban.search(squeezed(fold(text))) for ban in self._bans)
