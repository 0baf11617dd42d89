"""Verifies the descriptions that a catalogue already has."""

import json
from dataclasses import dataclass
from functools import cached_property

from serve.products.describer import Describer
from workflows.files.chunks import Chunk
from workflows.products.readers.rows import product_texts
from workflows.stages.handle import ModelHandle

_FIELDS = {"status", "unsupported", "claims", "warnings"}


@dataclass(frozen=True)
class Verification:
    """A task that gives a line of JSON for each row of a chunk. It loads the model once, wherever it runs."""

    model: ModelHandle

    @cached_property
    def _describer(self) -> Describer:
        describer = self.model.load()
        assert isinstance(describer, Describer)
        return describer

    def __call__(self, chunk: Chunk) -> tuple[bytes, list[str]]:
        """Returns the lines, and each row's status."""
        products = chunk.read()
        verdicts = self._describer.verify(product_texts(products), products["description"].fill_null("").to_list())
        lines = []
        for row, verdict in zip(products.iter_rows(named=True), verdicts, strict=True):
            line = {name: row[name] for name in ("title", "description")} | verdict.model_dump(include=_FIELDS)
            lines.append(json.dumps(line | ({"id": row["id"]} if row["id"] else {}), ensure_ascii=False) + "\n")
        return "".join(lines).encode(), [verdict.status for verdict in verdicts]
