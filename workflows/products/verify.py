"""Verifies the descriptions that a catalogue already has."""

import json

from workflows.files.chunks import Chunk
from workflows.products.predict import DescriberTask
from workflows.products.readers.rows import product_texts

_FIELDS = {"status", "unsupported", "claims", "warnings"}


class Verification(DescriberTask):
    """A task that gives a line of JSON for each row of a chunk."""

    def __call__(self, chunk: Chunk) -> tuple[bytes, list[str]]:
        """Returns the lines, and each row's status."""
        products = chunk.read()
        verdicts = self._describer.verify(product_texts(products), products["description"].fill_null("").to_list())
        lines = []
        for row, verdict in zip(products.iter_rows(named=True), verdicts, strict=True):
            line = {name: row[name] for name in ("title", "description")} | verdict.model_dump(include=_FIELDS)
            lines.append(json.dumps(line | ({"id": row["id"]} if row["id"] else {}), ensure_ascii=False) + "\n")
        return "".join(lines).encode(), [verdict.status for verdict in verdicts]
