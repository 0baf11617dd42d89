"""Answers description requests with a KOBE bundle."""

import os
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file

from knowledge.entries import Entry
from modeling import bundle as files
from modeling.bundle import Bundle
from modeling.cpu.inference import optimize_for_inference
from modeling.errors import WordListError
from modeling.kobe.attribute_names import AttributeNames
from modeling.kobe.classifier import load_classifiers
from modeling.kobe.config import DecodeConfig, KobeConfig
from modeling.kobe.decoding.variants import GenerationRequest, generate_variants
from modeling.kobe.guard.claims import LearntTerms
from modeling.kobe.guard.editor import Editor, Guard
from modeling.kobe.guard.lexicon import read_word_list
from modeling.kobe.inputs import ASPECT_NAMES, Labels
from modeling.kobe.product import ProductText
from modeling.kobe.stored import new_model
from serve.errors import RequestError
from serve.products.facts import FactFinder, KnowledgeUse
from serve.schemas import Claim, DescribeRequest, DescribeResponse, Description, Fact, ModelCard, ModelId

WORD_LIST = "COPYDESK_WORD_LIST"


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
        stored = bundle.json(files.CONFIG)
        config = KobeConfig(**stored["model"])
        self.decode = DecodeConfig(**stored["decode"])

        self._model, self._inputs = new_model(config, bundle.folder)
        self._model.load_state_dict(load_file(bundle.folder / files.WEIGHTS))
        optimize_for_inference(self._model.to(device), int8)

        self._labels = self._inputs.labels if config.uses_attributes else Labels([], [])
        self._finder = FactFinder(bundle, config.facts, knowledge) if config.uses_knowledge else None
        self.guard = Guard(LearntTerms.load(bundle.folder / files.GUARD), own_word_list())
        self._names = AttributeNames.stored(bundle)
        self.classifiers = load_classifiers(bundle.folder / files.CLASSIFIERS)

    @property
    def card(self) -> ModelCard:
        names = {letter: name for letter, name in ASPECT_NAMES.items() if letter in self._labels.aspects}
        return ModelCard(**self.identity.model_dump(), kind="kobe", **vars(self._labels), aspect_names=names)

    def knowledge_fingerprint(self) -> str | None:
        return self._finder.fingerprint() if self._finder else None

    def warm_up(self) -> list[str]:
        """Tries a request, and returns the warnings that every request would get."""
        self.answer([DescribeRequest(title="热身")])
        _, warnings = self._facts(["热身"], None)
        return warnings

    def check(self, request: DescribeRequest) -> None:
        """Refuses a label that the model does not know. Without this check, `answer` replaces the label and warns."""
        for field, value, known in self._asked(request):
            if known and value is not None and value not in known:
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
        rows = self._inputs.encode(
            [product.source for product in products],
            [each["aspect"] for each in labels],
            [each["user_category"] for each in labels],
            [[entry.text for entry in entries] for entries in facts],
        )

        generations = list(map(self._generation_request, requests, products))
        generate_variants(self._model, self._inputs.tokenizer, rows, self.decode, generations)
        return [
            self._response(request, generation, used, entries, warnings)
            for request, generation, used, entries in zip(requests, generations, labels, facts, strict=True)
        ]

    def _generation_request(self, request: DescribeRequest, product: ProductText) -> GenerationRequest:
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
        return GenerationRequest(editor, request.n, request.seed, request.strict)

    def _facts(self, titles: list[str], given: Sequence[Sequence[str]] | None) -> tuple[list[list[Entry]], list[str]]:
        """Returns each title's facts, and any warnings about the knowledge."""
        if self._finder is None:
            return [[] for _ in titles], []
        if given is not None and not self._finder.has_store:
            return [[Entry("", text) for text in texts[: self._model.config.facts]] for texts in given], []
        return self._finder.find(titles)

    def _asked(self, request: DescribeRequest) -> list[tuple[str, str | None, list[str]]]:
        """Lists, for each kind of label, its field's name, the value asked for and the values that the model knows."""
        return [
            ("aspect", self._labels.aspect(request.aspect), self._labels.aspects),
            ("user_category", request.user_category, self._labels.user_categories),
        ]

    def _labels_for(self, request: DescribeRequest, product: ProductText) -> dict[str, str | None]:
        """Picks the labels: those asked for, or else the likeliest for this product, or else the commonest."""
        used = {}
        for field, value, known in self._asked(request):
            if value not in known and (classifier := self.classifiers.get(f"source.{field}")):
                value = classifier.classify([product.source])[0]
            used[field] = value if value in known else next(iter(known), None)
        return used

    def _response(
        self,
        request: DescribeRequest,
        generation: GenerationRequest,
        used: dict[str, str | None],
        facts: list[Entry],
        warnings: list[str],
    ) -> DescribeResponse:
        warnings = list(warnings)
        guessed = []
        for field, value, known in self._asked(request):
            if value in known:
                used[field] = getattr(request, field)  # The answer gives the label by the name that it was asked for.
                continue
            if known:
                guessed.append(field)
            if value:
                warnings.append(f"The model was not trained with {field} {value!r}, so that was ignored.")

        if not generation.chosen:
            warnings.append("No description met the request's limits, so none is given.")
        elif generation.missing:
            warnings.append(f"Only {len(generation.chosen)} description(s) that really differ could be written.")

        return DescribeResponse(
            descriptions=[
                Description(text=text, unsupported=[Claim(**claim._asdict()) for claim in claims])
                for text, claims in generation.chosen
            ],
            facts=[Fact(entity=entity, text=text) for entity, text in facts],
            aspect=used["aspect"],
            user_category=used["user_category"],
            guessed=guessed,
            warnings=warnings,
            model=self.identity,
            was_guarded=bool(generation.editor.refused),
        )
