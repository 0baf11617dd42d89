"""Defines what `predict` says of each product, and writes that as JSON Lines or as columns beside the shop's own."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from serve.schemas import DescribeResponse, ModelId
from workflows.products.readers.discovery import Products
from workflows.products.write_back import TABLE_ENDINGS, write_back
from workflows.storage import Location

Answer = dict[str, Any]  # This is a line of a .jsonl output, without the fields that come from the product's row.
Described = tuple[dict[str, Any], Answer]  # The product comes first, with the columns of `rows.PRODUCTS`.

SKIPPED = b"null"  # This is the line of a shard for a product that was not to be described.

_ADDED_COLUMNS = ("description", "facts", "warnings", "model_version", "status")


def extras_in(options: Mapping[str, Any]) -> list[str]:
    """Names the further fields that the options of a request ask for."""
    extras = ["bullets"] if options.get("bullets") else []
    return [*extras, "seo_title", "meta_description"] if options.get("seo") else extras


def answer_of(response: DescribeResponse, extras: Sequence[str]) -> Answer:
    """Flattens a response to its first description, whose warnings come before those about the request."""
    first: Answer = {"text": None, "status": "none", "unsupported": [], "claims": [], "fallback": False, "bullets": []}
    if response.descriptions:
        first = response.descriptions[0].model_dump()
    own = {name: first.get(name) for name in ("status", "unsupported", "claims", "fallback", *extras)}
    warnings = list(dict.fromkeys([*first.get("warnings", ()), *response.warnings]))
    shared = response.model_dump(exclude={"descriptions", "status"})
    return {"description": first["text"]} | own | shared | {"warnings": warnings}


def paired(shards: Iterable[bytes], data: Products) -> Iterator[Described]:
    """Yields each product that was not skipped, with its answer."""
    for chunk, shard in zip(data.rows.chunks, shards, strict=True):
        for product, line in zip(chunk.read().iter_rows(named=True), shard.splitlines(), strict=True):
            if line != SKIPPED:
                yield product, json.loads(line)


def reasons(answer: Answer) -> list[str]:
    """Lists what is wrong with an answer, as sentences."""
    return [*map(objection, answer["unsupported"]), *answer["warnings"]]


def objection(claim: Mapping[str, Any]) -> str:
    """Says why a claim was listed as unsupported."""
    if claim["kind"] == "contradiction":
        return f"“{claim['text']}” contradicts " + (f"“{claim['source']}”." if claim["source"] else "the product.")
    return f"Unsupported {claim['kind']}: {claim['text']}."


def extra_cells(answer: Answer, extras: Sequence[str]) -> list[str | None]:
    """Gives a table's cell for each of the further fields."""
    return ["\n".join(answer[name]) if name == "bullets" else answer[name] for name in extras]


def write_answers(described: Iterable[Described], data: Products, output: Location, extras: Sequence[str]) -> int:
    """Writes the answers in the format that the file's ending names, and returns their number."""
    if output.name.lower().endswith(TABLE_ENDINGS):
        added = ((product["row"], _cells(answer) + extra_cells(answer, extras)) for product, answer in described)
        return write_back(data, output, [*_ADDED_COLUMNS, *extras], added)

    rows = 0
    with output.create() as file:
        for product, answer in described:
            file.write(json.dumps(_line(product, answer), ensure_ascii=False).encode() + b"\n")
            rows += 1
    return rows


def _line(product: dict[str, Any], answer: Answer) -> dict[str, Any]:
    line = {"title": product["title"]} | answer
    if product["id"]:
        line["id"] = product["id"]
    if product["attributes"]:
        line["attributes"] = json.loads(product["attributes"])
    return line


def _cells(answer: Answer) -> list[str | None]:
    facts = [": ".join(filter(None, fact.values())) for fact in answer["facts"]]
    model = ModelId(**answer["model"]).label
    return [answer["description"], "\n".join(facts), "\n".join(reasons(answer)), model, answer["status"]]
