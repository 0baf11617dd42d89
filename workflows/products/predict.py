"""Describes every product of a table, for `evaluate` and `predict`."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import polars as pl

from serve.products.describer import Describer, own_word_list
from serve.schemas import DescribeRequest, DescribeResponse
from workflows.files.chunks import Chunk
from workflows.products.answers import answer_of, extras_in, paired, write_answers
from workflows.products.readers.discovery import Products
from workflows.products.readers.rows import product_texts
from workflows.stages.handle import ModelHandle
from workflows.storage import Location

_ANSWER_VERSION = 5  # Raise it when the same model answers differently, so that no old answer is reused.


def describe_products(describer: Describer, products: pl.DataFrame, **options: Any) -> Iterator[DescribeResponse]:
    """Yields an answer for each product. Facts that came with the products are used instead of retrieval."""
    return chain.from_iterable(_describe_in_batches(describer, products, options))


def _describe_in_batches(
    describer: Describer, products: pl.DataFrame, options: dict[str, Any]
) -> Iterator[list[DescribeResponse]]:
    for part in products.iter_slices(describer.batch_size):
        labels = part.select("aspect", "user_category").to_dicts()
        requests = [
            DescribeRequest(**text._asdict(), **more, **options)
            for text, more in zip(product_texts(part), labels, strict=True)
        ]
        yield describer.answer(requests, None if part["facts"].has_nulls() else part["facts"].to_list())


@dataclass(frozen=True)
class DescriberTask:
    """A task that loads its KOBE model once, wherever it runs."""

    model: ModelHandle

    @cached_property
    def _describer(self) -> Describer:
        describer = self.model.load()
        assert isinstance(describer, Describer)
        return describer


@dataclass(frozen=True)
class TextPredictions(DescriberTask):
    """One run of `copydesk predict` with a KOBE model."""

    options: dict[str, Any]

    def answer(self, chunk: Chunk) -> bytes:
        return b"".join(self.answer_in_batches(chunk))

    def answer_in_batches(self, chunk: Chunk) -> Iterator[bytes]:
        """Yields the lines of `answer` as they are written, since a chat model may take hours over a chunk."""
        for responses in _describe_in_batches(self._describer, chunk.read(), self.options):
            answers = (answer_of(response, extras_in(self.options)) for response in responses)
            yield "".join(json.dumps(answer, ensure_ascii=False) + "\n" for answer in answers).encode()

    def with_model(self, model: ModelHandle) -> "TextPredictions":
        return replace(self, model=model)

    def cache_key(self) -> list[int | str | None]:
        return [_ANSWER_VERSION, self._describer.knowledge_fingerprint(), own_word_list()]

    def write(self, shards: Iterable[bytes], data: Products, output: Location) -> int:
        return write_answers(paired(shards, data), data, output, extras_in(self.options))

    def unload(self) -> None:
        """Lets go of the model, which must not travel to the workers or take the memory that they need."""
        vars(self).pop("_describer", None)
