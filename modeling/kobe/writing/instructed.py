"""Writes with an instruction-tuned model. It cannot be steered, so its drafts are verified, cut and written again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from modeling.kobe.config import DecodeConfig
from modeling.kobe.decoding.variants import NEAR_COPY, overlap
from modeling.kobe.guard import prose
from modeling.kobe.instruct.chat import ChatModel, Question
from modeling.kobe.instruct.config import InstructConfig
from modeling.kobe.instruct.examples import Example
from modeling.kobe.instruct.prompt import Brief, opening
from modeling.kobe.writing.assignment import Assignment, Draft
from modeling.kobe.writing.editing import edit_reply
from modeling.scripts import is_chinese
from modeling.seeded import seeded_hash


@dataclass
class _Progress:
    """One assignment, with the texts that have been chosen for it so far."""

    assignment: Assignment
    chosen: list[Draft] = field(default_factory=list)
    spare: str = ""  # This is a draft that was cut down to one sentence. It is used if no fuller one comes.
    asked: int = 0

    @property
    def missing(self) -> int:
        return self.assignment.count - len(self.chosen)

    def offer(self, text: str, was_struck: bool) -> None:
        if was_struck and len(prose.sentences(text)) == 1:
            self.spare = max(self.spare, text, key=len)
        elif text and self.missing and all(overlap(text, each.text) <= NEAR_COPY for each in self.chosen):
            self.chosen.append(Draft(text))

    def result(self) -> list[Draft]:
        return self.chosen or ([Draft(self.spare)] if self.spare else self.assignment.fallback())


class InstructedWriter:
    """The writer of the preset `instruct`. It loads its model when it first writes."""

    def __init__(self, load: Callable[[], ChatModel], config: InstructConfig, voice: Sequence[Example]) -> None:
        self._load = load
        self._config = config
        self._voice = voice

    @cached_property
    def _model(self) -> ChatModel:
        return self._load()

    def doubts_about(self, assignment: Assignment) -> list[str]:
        return []

    def cannot_follow(self, assignment: Assignment) -> list[str]:
        return []

    def write(self, assignments: Sequence[Assignment], decode: DecodeConfig) -> list[list[Draft]]:
        progress = list(map(_Progress, assignments))
        for chinese in (False, True):  # Each language has its own opening, which a local model computes only once.
            voice = [each for each in self._voice if is_chinese([each.description]) == chinese]
            group = [each for each in progress if (each.assignment.product_language == "zh") == chinese]
            for _ in range(self._config.attempts):
                if owners := [each for each in group for _ in range(each.missing)]:
                    questions = [_next_question(each, decode.temperature) for each in owners]
                    replies = self._model.replies(opening(voice, chinese), questions, decode.max_tokens)
                    for owner, reply in zip(owners, replies, strict=True):
                        owner.offer(*edit_reply(reply, owner.assignment))
        return [each.result() for each in progress]


def _next_question(progress: _Progress, temperature: float) -> Question:
    """Words the next question. Only the first, with the seed 0, asks for the likeliest text."""
    assignment = progress.assignment
    brief = Brief(
        product=assignment.product,
        entries=assignment.entries,
        aspect=assignment.aspect,
        audience=assignment.audience,
        tone=assignment.tone,
        language=assignment.language,
        keywords=assignment.keywords,
        avoid=assignment.editor.banned,
        max_length=assignment.editor.max_length,
    )
    is_first = not progress.asked and not assignment.seed
    seed = int(seeded_hash(np.array([assignment.seed]), np.array([progress.asked]))[0]) % 2**31
    progress.asked += 1
    return Question(brief.text, 0.0 if is_first else temperature, seed)
