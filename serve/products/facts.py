"""Finds the knowledge that a KOBE bundle was trained with, or the knowledge that the user gives instead."""

import time
from dataclasses import dataclass

from knowledge.address import Address
from knowledge.connection import JOB_RETRIES, REQUEST_RETRIES
from knowledge.elastic import ElasticStore
from knowledge.entries import Entry
from knowledge.errors import KnowledgeError, StoreUnavailableError
from knowledge.open import StoreLocation, open_store
from knowledge.retrieval import Retriever
from knowledge.store import Store, StoreInfo
from knowledge.words import WordCounts
from modeling import bundle as files
from modeling.bundle import Bundle

_REST_AFTER_FAILURE_S = 5  # so that a dead server does not add its timeout to every request


@dataclass(frozen=True)
class KnowledgeRecord:
    """What a bundle says of its knowledge."""

    store: StoreInfo
    word_counts: WordCounts
    url: str | None  # without credentials; None when the store is in the bundle
    index: str | None

    @classmethod
    def of_store(cls, store: Store, word_counts: WordCounts) -> "KnowledgeRecord":
        where = (str(store.address), store.index) if isinstance(store, ElasticStore) else (None, None)
        return cls(store.info, word_counts, *where)

    @classmethod
    def of_bundle(cls, bundle: Bundle) -> "KnowledgeRecord | None":
        if not bundle.has(files.KNOWLEDGE):
            return None
        stored = bundle.json(files.KNOWLEDGE)
        return cls(StoreInfo(**stored["store"]), WordCounts(**stored["word_counts"]), stored["url"], stored["index"])


def own_knowledge(bundle: Bundle) -> StoreLocation | None:
    if record := KnowledgeRecord.of_bundle(bundle):
        return Address.parse(record.url) if record.url else bundle.folder / files.KNOWLEDGE_STORE
    return None


@dataclass(frozen=True)
class KnowledgeUse:
    place: StoreLocation | None = None  # None: the model's own
    required: bool = False  # a batch job fails without its knowledge; a request is answered without it


class FactFinder:
    def __init__(self, bundle: Bundle, limit: int, use: KnowledgeUse) -> None:
        self._record, self._limit, self._required = KnowledgeRecord.of_bundle(bundle), limit, use.required
        self._place = use.place or own_knowledge(bundle)
        self._retriever: Retriever | None = None
        self._failure, self._resting_until = "", 0.0

    @property
    def has_store(self) -> bool:
        return self._place is not None

    def fingerprint(self) -> str | None:
        return self._connect(self._place).store.info.fingerprint if self._place else None

    def find(self, titles: list[str]) -> tuple[list[list[Entry]], list[str]]:
        """Each title's facts, and what the caller should be warned of."""
        if self._place is None:
            self._failure = "this model was trained on .fact files. Give it --knowledge."
        elif time.monotonic() >= self._resting_until:
            try:
                retriever = self._retriever = self._retriever or self._connect(self._place)
                return retriever.retrieve(titles), self._mismatch(retriever.store.info)
            except (StoreUnavailableError, KnowledgeError) as error:
                if self._required:
                    raise
                self._retriever, self._failure = None, str(error)
                self._resting_until = time.monotonic() + _REST_AFTER_FAILURE_S
        return [[] for _ in titles], [f"Written without knowledge: {self._failure}"]

    def _connect(self, place: StoreLocation) -> Retriever:
        store = open_store(place, JOB_RETRIES if self._required else REQUEST_RETRIES)
        return Retriever(store, self._record.word_counts if self._record else None, self._limit)

    def _mismatch(self, used: StoreInfo) -> list[str]:
        if self._record is None or (trained := self._record.store) == used:
            return []
        return [
            f"The model was trained with other knowledge ({trained.fingerprint[:8]}, {trained.entities:,} entities) "
            f"than it is using ({used.fingerprint[:8]}, {used.entities:,}). Train again to match them."
        ]
