"""The layout of knowledge in a search server's index.

There is one document for each mention, holding its senses, and it is fetched by id: no analyser is involved,
so a server returns exactly what the embedded store does. A few more documents hold the mention filter.
"""

import base64
import hashlib
import zlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from knowledge.entries import Entry

_MAX_ID_BYTES = 512
_HASHES_PER_DOCUMENT = 250_000

Document = tuple[str, dict[str, Any]]


def document_id(mention: str) -> str:
    """Returns the id of a mention's document. Mentions are folded, so none collides with the ids in capitals."""
    encoded = mention.encode()
    return mention if len(encoded) <= _MAX_ID_BYTES else f"LONG-{hashlib.sha256(encoded).hexdigest()}"


def mention_document(mention: str, senses: list[Entry]) -> Document:
    return document_id(mention), {"senses": senses}


def senses_in(source: dict[str, Any]) -> list[Entry]:
    return [Entry(*sense) for sense in source["senses"]]


def mention_hash(mention: str) -> int:
    return zlib.crc32(mention.encode())


@dataclass(frozen=True)
class MentionFilter:
    """The sorted hashes of all mentions. Most runs of words name nothing, and this spares asking about them."""

    hashes: np.ndarray

    @staticmethod
    def document_ids(count: int) -> list[str]:
        return [f"FILTER-{number}" for number in range(count)]

    def documents(self) -> Iterator[Document]:
        parts = np.array_split(self.hashes.astype("<u4"), 1 + len(self.hashes) // _HASHES_PER_DOCUMENT)
        for name, part in zip(self.document_ids(len(parts)), parts, strict=True):
            yield name, {"hashes": base64.b64encode(part.tobytes()).decode()}

    @classmethod
    def from_sources(cls, sources: list[dict[str, Any]]) -> "MentionFilter":
        return cls(np.frombuffer(b"".join(base64.b64decode(source["hashes"]) for source in sources), "<u4"))

    def possible(self, mentions: Collection[str]) -> list[str]:
        """Returns those of the mentions that are in the index, and a very few that are not."""
        wanted = np.fromiter(map(mention_hash, mentions), np.uint32, len(mentions))
        order = wanted.argsort()  # A search for sorted values stays in the processor's cache.
        nearest = np.empty_like(wanted)
        nearest[order] = self.hashes.take(self.hashes.searchsorted(wanted[order]), mode="clip")
        return list(compress(mentions, (nearest == wanted).tolist()))
