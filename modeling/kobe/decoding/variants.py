"""Writes several descriptions of one product that really differ. A beam's runners-up would be near copies."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from modeling.kobe.backbones.generator import Generator
from modeling.kobe.config import DecodeConfig
from modeling.kobe.decoding.logits_processor import DecodeConstraints
from modeling.kobe.decoding.search import generate
from modeling.kobe.guard.editor import Edited, Editor
from modeling.kobe.tokenizer import TextTokenizer
from modeling.rows import Rows
from modeling.scripts import WORD
from modeling.seeded import seeded_hash

NEAR_COPY = 0.6

_SAMPLES_PER_VARIANT = 3
# A confident model samples one text again and again, so later rounds push it away from the chosen texts.
_UNLIKE_PENALTIES = (0.0, 3.0, 8.0)


@dataclass
class GenerationRequest:
    """A request for descriptions of one product, with the texts that have been chosen so far."""

    editor: Editor
    count: int = 1
    seed: int = 0
    strict: bool = False  # If set, a text with an unsupported claim is not chosen.
    passes: Callable[[str], bool] = bool  # Only a text that passes this is chosen.
    revise: Callable[[str], str] | None = None  # This changes each finished text before it is offered.
    chosen: list[Edited] = field(default_factory=list)
    tokens: list[list[int]] = field(default_factory=list)

    @property
    def missing(self) -> int:
        return self.count - len(self.chosen)

    def offer(self, text: Edited, tokens: list[int]) -> None:
        """Chooses a text if more are needed, and it is fit for use and is no near copy of a chosen one."""
        if not self.missing:
            return
        if self.revise:
            text = self.editor.finish(self.revise(text.text), was_cut=False)
        is_fit = text.text and not (self.strict and text.unsupported) and self.passes(text.text)
        if is_fit and all(overlap(text.text, each.text) <= NEAR_COPY for each in self.chosen):
            self.chosen.append(text)
            self.tokens.append(tokens)


def generate_variants(
    model: Generator, tokenizer: TextTokenizer, rows: Rows, config: DecodeConfig, requests: Sequence[GenerationRequest]
) -> None:
    """Fills each request with the configured search's text, and then with samples. A request may stay short."""

    def write(owners: list[int], draws: list[int], config: DecodeConfig, penalty: float) -> None:
        seeds = seeded_hash(np.array([requests[at].seed for at in owners], np.int64), np.array(draws, np.int64))
        constraints = [
            DecodeConstraints(requests[at].editor, config.mention_bonus, list(requests[at].tokens), penalty)
            for at in owners
        ]
        written = generate(model, rows.take(np.array(owners, np.int64)), config, seeds, constraints, tokenizer)
        texts = [
            requests[at].editor.finish(tokenizer.decode(tokens), was_cut=len(tokens) >= config.max_tokens)
            for at, tokens in zip(owners, written, strict=True)
        ]
        for place in sorted(range(len(owners)), key=lambda place: bool(texts[place].unsupported)):
            requests[owners[place]].offer(texts[place], written[place])

    write(list(range(len(requests))), [0] * len(requests), config, 0.0)
    for turn, penalty in enumerate(_UNLIKE_PENALTIES):
        wanted = [
            (at, draw) for at, request in enumerate(requests) for draw in range(_SAMPLES_PER_VARIANT * request.missing)
        ]
        if wanted:
            owners = [at for at, _ in wanted]
            draws = [1 + 100 * turn + draw for _, draw in wanted]
            write(owners, draws, replace(config, search="nucleus"), penalty)


def overlap(one: str, other: str) -> float:
    """Returns the Jaccard similarity of two texts' trigrams of words or Chinese characters."""
    units = (WORD.findall(text.casefold()) for text in (one, other))
    first, second = ({tuple(text[at : at + 3]) for at in range(max(len(text) - 2, 1))} for text in units)
    return len(first & second) / len(first | second)
