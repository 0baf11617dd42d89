"""Answers description requests with a KOBE bundle."""

from collections.abc import Sequence

import torch
from safetensors.torch import load_file

from knowledge.entries import Entry
from modeling import bundle as files
from modeling.bundle import Bundle
from modeling.frozen import freeze
from modeling.kobe.config import DecodeConfig, KobeConfig
from modeling.kobe.inputs import InputEncoder, Labels
from modeling.kobe.model import Kobe
from modeling.kobe.product import ProductText
from modeling.kobe.tokenizer import TextTokenizer
from modeling.kobe.variants import generate_variants
from serve.errors import RequestError
from serve.facts import FactFinder, KnowledgeUse
from serve.schemas import DescribeRequest, DescribeResponse, Description, Fact, ModelCard, ModelId


class Describer:
    request_type = DescribeRequest

    def __init__(
        self, bundle: Bundle, identity: ModelId, device: torch.device, knowledge: KnowledgeUse, int8: bool
    ) -> None:
        self.identity = identity
        stored = bundle.json(files.CONFIG)
        config, self._decode = KobeConfig(**stored["model"]), DecodeConfig(**stored["decode"])
        self._tokenizer = TextTokenizer.load(bundle.folder / files.TOKENIZER)
        labels = Labels(**bundle.json(files.LABELS))
        self._inputs = InputEncoder(config, self._tokenizer, labels)
        self._model = Kobe(config, len(self._tokenizer), labels)
        self._model.load_state_dict(load_file(bundle.folder / files.WEIGHTS))
        freeze(self._model.to(device), int8)
        self._labels = labels if config.uses_attributes else Labels([], [])
        self._finder = FactFinder(bundle, config.facts, knowledge) if config.uses_knowledge else None

    @property
    def card(self) -> ModelCard:
        return ModelCard(**self.identity.model_dump(), kind="kobe", **vars(self._labels))

    def knowledge_fingerprint(self) -> str | None:
        return self._finder.fingerprint() if self._finder else None

    def warm_up(self) -> list[str]:
        """Tries a request. Gives the warnings that every request would get."""
        return self.answer([DescribeRequest(title="热身")])[0].warnings

    def check(self, request: DescribeRequest) -> None:
        """Refuse a label that the model does not know. `answer` alone replaces it, and warns."""
        for field, value, known in self._attributes(request):
            if known and value is not None and value not in known:
                raise RequestError(
                    f"{field} {value!r} is not one that this model knows. Use one of: {', '.join(known)}."
                )

    def answer(
        self, requests: Sequence[DescribeRequest], given_facts: Sequence[Sequence[str]] | None = None
    ) -> list[DescribeResponse]:
        """`given_facts`, from a data set's own .fact file, serve a model that has no store."""
        products = [ProductText(request.title, request.attributes) for request in requests]
        facts, warnings = self._facts([product.subject for product in products], given_facts)
        rows = self._inputs.encode(
            [product.source for product in products],
            [request.aspect for request in requests],
            [request.user_category for request in requests],
            [[entry.text for entry in entries] for entries in facts],
        )
        counts, seeds = [request.n for request in requests], [request.seed for request in requests]
        variants = generate_variants(self._model, rows, self._decode, counts, seeds)
        return [self._response(*parts, warnings) for parts in zip(requests, variants, facts, strict=True)]

    def _facts(self, titles: list[str], given: Sequence[Sequence[str]] | None) -> tuple[list[list[Entry]], list[str]]:
        if self._finder is None:
            return [[] for _ in titles], []
        if given is not None and not self._finder.has_store:
            return [[Entry("", text) for text in texts[: self._model.config.facts]] for texts in given], []
        return self._finder.find(titles)

    def _attributes(self, request: DescribeRequest) -> list[tuple[str, str | None, list[str]]]:
        return [
            ("aspect", request.aspect, self._labels.aspects),
            ("user_category", request.user_category, self._labels.user_categories),
        ]

    def _response(
        self, request: DescribeRequest, variants: list[list[int]], facts: list[Entry], warnings: list[str]
    ) -> DescribeResponse:
        used: dict[str, str | None] = {}
        for field, value, known in self._attributes(request):
            used[field] = value if value in known else next(iter(known), None)
            if value not in (None, used[field]):
                warnings = [
                    *warnings,
                    f"The model was not trained with {field} {value!r}, so that was ignored.",
                ]
        return DescribeResponse(
            descriptions=[Description(text=self._tokenizer.decode(tokens).strip()) for tokens in variants],
            facts=[Fact(entity=entity, text=text) for entity, text in facts],
            warnings=warnings,
            model=self.identity,
            **used,
        )
