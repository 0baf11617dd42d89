"""Describes every product of a table, for `evaluate` and `predict`, and writes `predict`'s output."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from serve.products.describer import Describer, own_word_list
from serve.schemas import DescribeRequest, DescribeResponse, ModelId
from workflows.files.chunks import Chunk
from workflows.products.readers.discovery import Products
from workflows.products.readers.rows import product_texts
from workflows.products.write_back import TABLE_ENDINGS, write_back
from workflows.stages.handle import ModelHandle
from workflows.storage import Location
from workflows.terminal import warn

_PRODUCTS_AT_ONCE = 256
_ADDED_COLUMNS = ("description", "facts", "warnings", "model_version")


def describe_products(describer: Describer, products: pl.DataFrame, **options: Any) -> Iterator[DescribeResponse]:
    """Yields an answer for each product. Facts that came with the products are used instead of retrieval."""
    for part in products.iter_slices(_PRODUCTS_AT_ONCE):
        labels = part.select("aspect", "user_category").to_dicts()
        requests = [
            DescribeRequest(**text._asdict(), **more, **options)
            for text, more in zip(product_texts(part), labels, strict=True)
        ]
        yield from describer.answer(requests, None if part["facts"].has_nulls() else part["facts"].to_list())


@dataclass(frozen=True)
class TextPredictions:
    """One run of `copydesk predict` with a KOBE model."""

    model: ModelHandle
    options: dict[str, Any]

    def _load(self) -> Describer:
        describer = self.model.load()
        assert isinstance(describer, Describer)
        return describer

    @cached_property
    def _describer(self) -> Describer:
        return self._load()

    def answer(self, chunk: Chunk) -> bytes:
        products = chunk.read()
        answers = describe_products(self._describer, products, **self.options)
        records = map(_record, products.iter_rows(named=True), answers)
        return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()

    def cache_key(self) -> list[str | None]:
        # The describer is not kept, since this object has yet to travel to the workers.
        return [self._load().knowledge_fingerprint(), own_word_list()]

    def write(self, shards: Iterable[bytes], data: Products, output: Location) -> int:
        warnings = Counter[str]()

        def lines() -> Iterator[bytes]:
            for shard in shards:
                for line in shard.splitlines(keepends=True):
                    warnings.update(json.loads(line)["warnings"])
                    yield line

        if output.name.lower().endswith(TABLE_ENDINGS):
            row_numbers = (row for chunk in data.rows.chunks for row in chunk.read()["row"])
            cells = (_cells(json.loads(line)) for line in lines())
            rows = write_back(data, output, _ADDED_COLUMNS, zip(row_numbers, cells, strict=True))
        else:
            rows = 0
            with output.create() as file:
                for line in lines():
                    file.write(line)
                    rows += 1

        for warning, count in warnings.most_common(5):
            warn(f"{count:,} product(s): {warning}")
        return rows


def _record(product: dict[str, Any], answer: DescribeResponse) -> dict[str, Any]:
    """Makes one product's line of a .jsonl output."""
    record: dict[str, Any] = {"title": product["title"], "description": None, "unsupported": []}
    if answer.descriptions:
        first = answer.descriptions[0].model_dump()
        record |= {"description": first["text"], "unsupported": first["unsupported"]}
    if product["id"]:
        record["id"] = product["id"]
    if product["attributes"]:
        record["attributes"] = json.loads(product["attributes"])
    return record | answer.model_dump(exclude={"descriptions"})


def _cells(record: dict[str, Any]) -> list[str | None]:
    """Turns one product's line of a .jsonl output into the cells of the added columns."""
    facts = [": ".join(filter(None, fact.values())) for fact in record["facts"]]
    claims = [f"Unsupported {claim['kind']}: {claim['text']}." for claim in record["unsupported"]]
    model = ModelId(**record["model"]).label
    return [record["description"], "\n".join(facts), "\n".join(claims + record["warnings"]), model]
