"""Decides which products `predict` has to describe, and joins their answers with those that it remembers."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from workflows.files.chunks import ROWS_PER_FILE, Parse
from workflows.products.answers import SKIPPED
from workflows.products.memory import Memory, product_keys
from workflows.products.readers.discovery import Products
from workflows.products.readers.filled import FilledRows

_PLAN = pl.Schema({"key": pl.Binary(), "is_wanted": pl.Boolean(), "is_due": pl.Boolean()})

Wanted = Callable[[dict[str, Any]], bool]  # This tells whether a product is to get a text.


def wanted_in(data: Products, only_empty: bool) -> Wanted:
    """Makes the test of whether a product has a row that is to get a text."""
    if not data.sources:
        return lambda product: not (only_empty and product["description"])
    filled = [
        FilledRows.of_column(source.table, source.columns["description"])
        if only_empty and "description" in source.columns
        else ()
        for source in data.sources
    ]

    def is_wanted(product: dict[str, Any]) -> bool:
        file, row = divmod(product["row"], ROWS_PER_FILE)
        return any(target not in filled[file] for target in data.sources[file].targets.get(row, [row]))

    return is_wanted


class Worklist:
    """Sorts a catalogue's products into those that are skipped, those that are remembered and those that are due."""

    def __init__(self, data: Products, is_wanted: Wanted, memory: Memory) -> None:
        self._memory = memory
        self._plans = [self._plan(products, is_wanted) for products in data.tables("Comparing")]
        self.chunks = [  # These give only the products that are due.
            replace(chunk, parse=partial(_some_rows, chunk.parse, plan["is_due"]))
            for chunk, plan in zip(data.rows.chunks, self._plans, strict=True)
            if plan["is_due"].any()
        ]
        self.due = sum(int(plan["is_due"].sum()) for plan in self._plans)
        self.skipped = sum(int((~plan["is_wanted"]).sum()) for plan in self._plans)
        self.reused = sum(map(len, self._plans)) - self.skipped - self.due
        self.statuses = dict.fromkeys(("ok", "review", "none"), 0)  # `joined` fills this and the warnings.
        self.warnings = Counter[str]()

    def _plan(self, products: pl.DataFrame, is_wanted: Wanted) -> pl.DataFrame:
        keys = product_keys(products)
        wanted = list(map(is_wanted, products.select("row", "description").iter_rows(named=True)))
        due = [each and self._memory.recall(key) is None for key, each in zip(keys, wanted, strict=True)]
        return pl.DataFrame([keys, wanted, due], _PLAN, orient="col")

    def digest(self) -> str:
        """Returns a digest of the products that are due, and of the chunks that hold them."""
        digest = hashlib.sha256()
        for plan in self._plans:
            digest.update(b"".join(plan.filter("is_due")["key"]) + b"\n")
        return digest.hexdigest()

    def saved(self, shards: Iterable[bytes]) -> Iterator[bytes]:
        """Passes on the shards of `chunks`, and remembers their answers in case the run does not finish."""
        keys = (key for plan in self._plans for key in plan.filter("is_due")["key"])
        for shard in shards:
            for line in shard.splitlines():
                self._memory.add(next(keys), line)
            yield shard

    def joined(self, shards: Iterable[bytes]) -> Iterator[bytes]:
        """Takes the shards of `chunks`, and yields a shard for each chunk of the catalogue, with all its products."""
        fresh = (line for shard in shards for line in shard.splitlines())
        for plan in self._plans:
            lines = []
            for key, is_wanted, is_due in plan.iter_rows():
                line = next(fresh) if is_due else self._memory.recall(key)
                if line:
                    self._memory.keep(key, line)
                lines.append(self._counted(line) if line and is_wanted else SKIPPED)
            yield b"\n".join(lines)

    def _counted(self, line: bytes) -> bytes:
        answer = json.loads(line)
        self.statuses[answer["status"]] += 1
        self.warnings.update(answer["warnings"])
        return line


def _some_rows(parse: Parse, is_kept: pl.Series, *arguments: Any) -> pl.DataFrame:
    return parse(*arguments).filter(is_kept)
