"""What a writer is asked for, how its drafts are reviewed, and the interface that both kinds of writer have."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Protocol

from modeling.kobe.config import DecodeConfig
from modeling.kobe.guard import prose
from modeling.kobe.guard.editor import Editor, banned_pattern, squeezed
from modeling.kobe.guard.lexicon import fold
from modeling.kobe.product import ProductText
from modeling.kobe.verifier.languages import CHECKED, code_of, language_of
from modeling.kobe.verifier.verifier import CAUTIOUS, Verdict, Verifier
from modeling.kobe.writing.plain import plain_description


class Draft(NamedTuple):
    text: str
    is_fallback: bool = False


@dataclass(frozen=True)
class Assignment:
    """A request for descriptions of one product. Its editor holds the product, the bans and the length."""

    editor: Editor
    entries: Sequence[tuple[str, str]] = ()  # Each is an entity with its text.
    aspect: str | None = None
    audience: str | None = None
    tone: str | None = None
    language: str | None = None
    keywords: Sequence[str] = ()
    count: int = 1
    seed: int = 0
    strict: bool = False  # If set, only texts that pass their review are wanted.
    _verdicts: dict[str, Verdict] = field(default_factory=dict, compare=False)

    @property
    def product(self) -> ProductText:
        return self.editor.product

    @cached_property
    def verifier(self) -> Verifier:
        return Verifier(self.product, self.editor.guard.lexicon, self.entries, CAUTIOUS)

    @cached_property
    def product_language(self) -> str:
        return language_of(self.product.subject)

    @property
    def is_translated(self) -> bool:
        return bool(self.language and code_of(self.language) != self.product_language)

    @property
    def is_verifiable(self) -> bool:
        """Tells whether the text is to be in the product's own language, and that is one that the verifier reads."""
        return self.product_language in CHECKED and not self.is_translated

    def review(self, text: str) -> Verdict:
        """Verifies a text, and checks that it is what was asked for. The faults of the row itself are left out."""
        if text not in self._verdicts:
            claims, faults = self.verifier.verify(text)
            self._verdicts[text] = Verdict(claims, faults + self._shortfalls(text))
        return self._verdicts[text]

    def fallback(self) -> list[Draft]:
        """Returns a draft that states the facts plainly, unless the bans or the length leave nothing of it."""
        editor = self.editor
        allowed = [each for each in prose.sentences(plain_description(self.product)) if not editor.has_banned(each)]
        text = prose.trim_to_sentences("".join(allowed), editor.max_length, was_cut=False)
        return [Draft(text, is_fallback=True)] if text and not editor.has_banned(text) else []

    def _shortfalls(self, text: str) -> list[str]:
        shortfalls = []
        plain = squeezed(fold(text))
        language = language_of(text)
        if self.language and code_of(self.language) != (language if language in CHECKED else None):
            shortfalls.append(f"The text is not in {self.language}, as was asked.")
        elif language != self.product_language:
            shortfalls.append("The text is not in the product's language, so it cannot be verified.")
        elif not any(self.verifier.coverage(text)):
            shortfalls.append("The text says nothing of this product.")
        if missing := [word for word in self.keywords if not banned_pattern([word]).search(plain)]:
            shortfalls.append(f"The text lacks the keyword(s) {', '.join(missing)}.")
        return shortfalls + self.editor.guard.objections_to(text)


class Writer(Protocol):
    def doubts_about(self, assignment: Assignment) -> list[str]:
        """Gives the reasons why the product is beyond this writer."""

    def cannot_follow(self, assignment: Assignment) -> list[str]:
        """Gives a sentence for each wish that this writer has no means to follow."""

    def write(self, assignments: Sequence[Assignment], decode: DecodeConfig) -> list[list[Draft]]:
        """Writes each assignment's texts, or as many of them as it can."""
