"""Answers description requests with a KOBE bundle."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch

from knowledge.entries import Entry
from modeling import bundle as files
from modeling.bundle import Bundle
from modeling.errors import ChatServerError, WordListError
from modeling.kobe.attribute_names import AttributeNames
from modeling.kobe.classifier import load_classifiers
from modeling.kobe.config import DecodeConfig, KobeConfig
from modeling.kobe.guard.claims import LearntTerms
from modeling.kobe.guard.editor import Editor, Guard
from modeling.kobe.guard.lexicon import read_word_list
from modeling.kobe.inputs import ASPECT_NAMES, Labels
from modeling.kobe.instruct.config import InstructConfig
from modeling.kobe.instruct.stored import load_voice, open_chat_model
from modeling.kobe.product import ProductText
from modeling.kobe.verifier.verifier import Verifier
from modeling.kobe.writing.assignment import Assignment, Draft, Writer
from modeling.kobe.writing.instructed import InstructedWriter
from modeling.kobe.writing.trained import TrainedWriter
from serve.errors import RequestError
from serve.products.descriptions import describe_draft, quality_warnings, verified
from serve.products.facts import FactFinder, KnowledgeUse
from serve.schemas import DescribeRequest, DescribeResponse, Description, Fact, ModelCard, ModelId

WORD_LIST = "COPYDESK_WORD_LIST"

_WARM_UP_LENGTH = 500
_UNTRUSTED = "The model was trained from scratch and most of its texts fail, so even one that passes may be nonsense."


def own_word_list() -> str:
    """Reads the word list that COPYDESK_WORD_LIST names. It applies to every model, whatever it was trained with."""
    if not (path := os.environ.get(WORD_LIST)):
        return ""
    try:
        return read_word_list(Path(path).expanduser().read_bytes(), path)
    except OSError as error:
        raise WordListError(f"Cannot read the word list {path}: {error.strerror}. Fix or unset {WORD_LIST}.") from None


class Describer:
    """The predictor of a KOBE bundle."""

    request_type = DescribeRequest

    def __init__(
        self, bundle: Bundle, identity: ModelId, device: torch.device, knowledge: KnowledgeUse, int8: bool
    ) -> None:
        self.identity = identity
        self.bundle = bundle
        self.device = device
        stored = bundle.json(files.CONFIG)
        self.config = config = KobeConfig(**stored["model"])
        self.decode = DecodeConfig(**stored["decode"])
        self.is_instructed = bundle.has(files.VOICE)
        self._instruct = InstructConfig(**stored["instruct"]) if self.is_instructed else InstructConfig()

        self._writer: Writer
        if self.is_instructed:
            load = partial(open_chat_model, str(config.backbone), self._instruct, device, int8)
            self._writer = InstructedWriter(load, self._instruct, load_voice(bundle))
        else:
            self._writer = TrainedWriter(bundle, config, device, int8)

        self._labels = Labels(**bundle.json(files.LABELS)) if config.uses_attributes else Labels([], [])
        self._finder = FactFinder(bundle, config.facts, knowledge) if config.uses_knowledge else None
        self._warnings = quality_warnings(bundle)
        self._examples = bundle.json(files.QUALITY).get("examples", []) if bundle.has(files.QUALITY) else []
        # Such a model has not learnt to write, and the verifier cannot tell nonsense from opinion.
        self._doubts = [_UNTRUSTED] if self._warnings and not config.backbone else []
        self.guard = Guard(LearntTerms.load(bundle.folder / files.GUARD), own_word_list())
        self._names = AttributeNames.stored(bundle)
        self.classifiers = load_classifiers(bundle.folder / files.CLASSIFIERS)

    @property
    def card(self) -> ModelCard:
        names = {letter: name for letter, name in ASPECT_NAMES.items() if letter in self._labels.aspects}
        details = {**vars(self._labels), "aspect_names": names, "examples": self._examples}
        return ModelCard(**self.identity.model_dump(), kind="kobe", **details)

    @property
    def batch_size(self) -> int:
        """Says how many of a catalogue's products to ask for at once: enough to keep the writer busy."""
        return max(64, 4 * self._instruct.concurrency) if self.is_instructed else 256

    def knowledge_fingerprint(self) -> str | None:
        return self._finder.fingerprint() if self._finder else None

    def warm_up(self) -> list[str]:
        """Tries a request, and returns the warnings that every request would get."""
        _, warnings = self._facts(["热身"], None)
        familiar = next(iter(self.bundle.training_sources()), "cap")  # Another title might not reach the model.
        try:
            self.answer([DescribeRequest(title=familiar[:_WARM_UP_LENGTH], guard=False)])
        except ChatServerError as error:  # That server may be back by the time of the first request.
            warnings.append(str(error))
        return warnings + self._warnings

    def check(self, request: DescribeRequest) -> None:
        """Refuses a label that the model does not know. Without this check, `answer` replaces the label and warns."""
        for field, value, known in self._asked(request):
            if known and value is not None and value not in known and not self.is_instructed:
                choices = ", ".join(
                    f"{each} ({ASPECT_NAMES[each]})" if field == "aspect" and each in ASPECT_NAMES else each
                    for each in known
                )
                raise RequestError(f"{field} {value!r} is not one that this model knows. Use one of: {choices}.")

    def answer(
        self, requests: Sequence[DescribeRequest], given_facts: Sequence[Sequence[str]] | None = None
    ) -> list[DescribeResponse]:
        """Answers each request. A model that has no store uses `given_facts`, from a data set's own .fact file."""
        products = [self._names.respell(ProductText(request.title, request.attributes)) for request in requests]
        facts, warnings = self._facts([product.subject for product in products], given_facts)
        labels = list(map(self._labels_for, requests, products))
        assignments = list(map(self._assignment, requests, products, labels, facts))
        drafts = self._writer.write(assignments, self.decode)
        return list(map(partial(self._response, warnings=warnings), requests, assignments, drafts, labels))

    def verify(self, products: Sequence[ProductText], texts: Sequence[str]) -> list[Description]:
        """Checks anyone's text for each product, with this model's word lists and knowledge."""
        facts, _ = self._facts([product.subject for product in products], None)
        verifiers = (
            Verifier(product, self.guard.lexicon, entries) for product, entries in zip(products, facts, strict=True)
        )
        return [verified(text, verifier, self.guard) for text, verifier in zip(texts, verifiers, strict=True)]

    def _assignment(
        self, request: DescribeRequest, product: ProductText, labels: dict[str, str | None], entries: list[Entry]
    ) -> Assignment:
        blocks = (self.decode.guard or request.strict) if request.guard is None else request.guard
        editor = Editor(
            self.guard,
            product,
            blocks_claims=blocks,
            tidies=self.decode.tidy,
            banned=request.banned,
            max_length=request.max_length,
            strikes=self.decode.strike,
        )
        aspect = labels["aspect"]
        return Assignment(
            editor=editor,
            entries=entries,
            aspect=ASPECT_NAMES.get(aspect, aspect) if aspect and self.is_instructed else aspect,
            audience=labels["user_category"],
            tone=request.tone or self._instruct.tone,
            language=request.language or self._instruct.language,
            keywords=request.keywords,
            count=request.n,
            seed=request.seed,
            strict=request.strict,
        )

    def _facts(self, titles: list[str], given: Sequence[Sequence[str]] | None) -> tuple[list[list[Entry]], list[str]]:
        """Returns each title's facts, and any warnings about the knowledge."""
        if self._finder is None:
            return [[] for _ in titles], []
        if given is not None and not self._finder.has_store:
            return [[Entry("", text) for text in texts[: self.config.facts]] for texts in given], []
        return self._finder.find(titles)

    def _asked(self, request: DescribeRequest) -> list[tuple[str, str | None, list[str]]]:
        """Lists, for each kind of label, its field's name, the value asked for and the values that the model knows."""
        return [
            ("aspect", self._labels.aspect(request.aspect), self._labels.aspects),
            ("user_category", request.user_category, self._labels.user_categories),
        ]

    def _labels_for(self, request: DescribeRequest, product: ProductText) -> dict[str, str | None]:
        """Picks the labels: those asked for, or else the likeliest for this product, or else the commonest."""
        if self.is_instructed:  # It reads a label as words, so any will do, and so will none.
            return {"aspect": request.aspect, "user_category": request.user_category}
        used = {}
        for field, value, known in self._asked(request):
            if value not in known and (classifier := self.classifiers.get(f"source.{field}")):
                value = classifier.classify([product.source])[0]
            used[field] = value if value in known else next(iter(known), None)
        return used

    def _response(
        self,
        request: DescribeRequest,
        assignment: Assignment,
        drafts: list[Draft],
        used: dict[str, str | None],
        warnings: list[str],
    ) -> DescribeResponse:
        warnings = warnings + self._warnings + self._writer.cannot_follow(assignment)
        guessed = []
        for field, value, known in self._asked(request):
            if value in known or self.is_instructed:
                used[field] = getattr(request, field)  # The answer gives the label by the name that it was asked for.
                continue
            if known:
                guessed.append(field)
            if value:
                warnings.append(f"The model was not trained with {field} {value!r}, so that was ignored.")

        doubts = assignment.verifier.row_faults + self._writer.doubts_about(assignment) + self._doubts
        descriptions = [describe_draft(draft, assignment, request, doubts) for draft in drafts]
        if request.strict:
            descriptions = [each for each in descriptions if each.status == "ok"]
        # The first description's reasons are given here too, since the answer's status is that description's.
        warnings += descriptions[0].warnings if descriptions else doubts
        if not descriptions:
            warnings.append("No description met the request's limits, so none is given.")
        elif len(descriptions) < request.n:
            warnings.append(f"Only {len(descriptions)} description(s) that really differ could be written.")

        return DescribeResponse(
            descriptions=descriptions,
            status=descriptions[0].status if descriptions else "none",
            facts=[Fact(entity=entity, text=text) for entity, text in assignment.entries],
            aspect=used["aspect"],
            user_category=used["user_category"],
            guessed=guessed,
            warnings=warnings,
            model=self.identity,
            was_guarded=bool(assignment.editor.refused),
        )
