"""Writes with an instruction-tuned model. It cannot be steered, so its drafts are verified, cut and written again."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from modeling.kobe.config import DecodeConfig
from modeling.kobe.decoding.variants import NEAR_COPY, overlap
from modeling.kobe.guard import prose
from modeling.kobe.instruct.chat import ChatModel, Question, Reply
from modeling.kobe.instruct.config import InstructConfig
from modeling.kobe.instruct.prompt import Brief, Example, opening
from modeling.kobe.product import ProductText
from modeling.kobe.verifier.reading import Reading
from modeling.kobe.verifier.words import phrase_of
from modeling.kobe.writing.assignment import Assignment, Draft
from modeling.kobe.writing.plain import plain_description
from modeling.scripts import is_chinese
from modeling.seeded import seeded_hash

_FEWEST_NEW_WORDS = 7  # A draft that adds fewer words to the title has to add a fact.
_PREAMBLE = re.compile(r"\A\s*(?:(?:sure|here(?:'s| is))\b[^\n:]*:|(?:product )?description:|描述[:：])", re.IGNORECASE)
# A sentence that is cut before one of these is still a whole sentence.
_AFTERTHOUGHT = re.compile(r", (?=(?:and (?:it|they|can|is|are)|so|which|while|perfect|ideal|with|\w+ing)\b)|，")
_DEPENDS_ON_THE_LAST = re.compile(
    r"\s*(?:(?:this makes|that|also|plus|however|but|and|so)\b|[也还而并但])", re.IGNORECASE
)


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
        return self.chosen or ([Draft(self.spare)] if self.spare else _fallback(self.assignment))


class InstructedWriter:
    """The writer of the preset `instruct`. It loads its model when it first writes."""

    def __init__(self, load: Callable[[], ChatModel], config: InstructConfig, voice: Sequence[Example]) -> None:
        self._load = load
        self._config = config
        self._voice = voice

    @cached_property
    def _model(self) -> ChatModel:
        return self._load()

    def doubts_about(self, product: ProductText) -> list[str]:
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
                        owner.offer(*_edited(reply, owner.assignment))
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


def _edited(reply: Reply, assignment: Assignment) -> tuple[str, bool]:
    """Returns a reply without what fails, or nothing if the rest will not do, and whether anything was struck out."""
    editor = assignment.editor
    text = " ".join(_PREAMBLE.sub("", reply.text).replace("**", "").split())
    text = prose.trim_to_sentences(re.sub(r'^["“]([^"“”]*)["”]$', r"\1", text), None, reply.was_cut)
    is_filtered = assignment.strict or (editor.blocks_claims and assignment.is_verifiable)

    kept: list[str] = []
    is_after_a_cut = False
    sentences = prose.sentences(prose.dedupe_sentences(text))
    for sentence in sentences:
        fit = _fit_part(sentence, assignment) if is_filtered else sentence
        if editor.has_banned(fit) or (is_after_a_cut and _DEPENDS_ON_THE_LAST.match(fit)):
            fit = ""
        if not fit and not kept:  # The opening names the product, and the rest refers to it.
            return "", True
        kept.append(fit)
        is_after_a_cut = fit != sentence
    text = prose.trim_to_sentences("".join(kept), editor.max_length, was_cut=False)

    is_fit = not is_filtered or (assignment.review(text).passes and _adds_to_title(text, assignment))
    return text if is_fit and not editor.has_banned(text) else "", kept != sentences


def _fit_part(sentence: str, assignment: Assignment) -> str:
    """Returns a sentence, or as much of it as comes before an afterthought with an unsupported claim."""
    if _advises_itself(sentence, assignment):
        return ""
    if not (unsupported := assignment.verifier.unsupported(sentence)):
        return sentence
    assignment.editor.refused.update(claim.text.encode() for claim in unsupported)
    cuts = [found.start() for found in _AFTERTHOUGHT.finditer(sentence, 0, unsupported[0].end)]
    if not cuts or re.match(r"\s*(?:[Ww]ith|[Ww]hether|[Ii]f|[Ff]or|[Ww]hen|[Ii]n|\w+(?:ed|ing|ade))\b", sentence):
        return ""
    return sentence[: cuts[-1]] + ("。" if sentence[cuts[-1]] == "，" else ".")


def _advises_itself(sentence: str, assignment: Assignment) -> bool:
    """Tells whether a sentence pairs a product with its own kind, as in "wear these shorts with shorts"."""
    reading = Reading(sentence, assignment.editor.guard.lexicon)
    kind = phrase_of(assignment.product.title or "")[-1:]
    return any((reading.words[at].stem,) == kind and not reading.words[at].is_han for at in reading.advised)


def _adds_to_title(text: str, assignment: Assignment) -> bool:
    """Tells whether a text is more use than the title alone, as far as its length allows."""
    new = set(phrase_of(text)) - set(phrase_of(assignment.product.title or ""))
    values = {stem for value in assignment.product.values for stem in phrase_of(value)}
    return bool(assignment.editor.max_length or len(new) >= _FEWEST_NEW_WORDS or new & values)


def _fallback(assignment: Assignment) -> list[Draft]:
    editor = assignment.editor
    allowed = [each for each in prose.sentences(plain_description(assignment.product)) if not editor.has_banned(each)]
    text = prose.trim_to_sentences("".join(allowed), editor.max_length, was_cut=False)
    return [Draft(text, is_fallback=True)] if text and not editor.has_banned(text) else []
