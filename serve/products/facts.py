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

_REST_AFTER_FAILURE_S = 5  # This keeps a dead server from adding its timeout to every request.


@dataclass(frozen=True)
class KnowledgeRecord:
    """A bundle's record of the knowledge that it was trained with."""

    store: StoreInfo
    word_counts: WordCounts
    url: str | None  # It has no credentials, and is None when the store is in the bundle.
    index: str | None

    @classmethod
    def of_store(cls, store: Store, word_counts: WordCounts) -> "KnowledgeRecord":
        if isinstance(store, ElasticStore):
            return cls(store.info, word_counts, url=str(store.address), index=store.index)
        return cls(store.info, word_counts, url=None, index=None)

    @classmethod
    def of_bundle(cls, bundle: Bundle) -> "KnowledgeRecord | None":
        if not bundle.has(files.KNOWLEDGE):
            return None
        stored = bundle.json(files.KNOWLEDGE)
        return cls(StoreInfo(**stored["store"]), WordCounts(**stored["word_counts"]), stored["url"], stored["index"])


def own_knowledge(bundle: Bundle) -> StoreLocation | None:
    """Returns where the knowledge that a bundle was trained with is kept, or None if it records none."""
    if record := KnowledgeRecord.of_bundle(bundle):
        return Address.parse(record.url) if record.url else bundle.folder / files.KNOWLEDGE_STORE
    return None


@dataclass(frozen=True)
class KnowledgeUse:
    """Which knowledge a model should use, and whether it may answer without it."""

    place: StoreLocation | None = None  # None means the model's own knowledge.
    required: bool = False  # A batch job fails without its knowledge, but a request is answered without it.


class FactFinder:
    """Retrieves facts for titles. It connects on first use, and rests for a while after a failure."""

    def __init__(self, bundle: Bundle, limit: int, use: KnowledgeUse) -> None:
        self._record = KnowledgeRecord.of_bundle(bundle)
        self._limit = limit
        self._required = use.required
        self._place = use.place or own_knowledge(bundle)
        self._retriever: Retriever | None = None
        self._failure = ""
        self._resting_until = 0.0

    @property
    def has_store(self) -> bool:
        return self._place is not None

    def fingerprint(self) -> str | None:
        return self._connect(self._place).store.info.fingerprint if self._place else None

    def find(self, titles: list[str]) -> tuple[list[list[Entry]], list[str]]:
        """Returns each title's facts, and the warnings that the caller should pass on."""
        if self._place is None:
            self._failure = "this model was trained on .fact files. Give it --knowledge."
        elif time.monotonic() >= self._resting_until:
            try:
                retriever = self._retriever or self._connect(self._place)
                self._retriever = retriever
                return retriever.retrieve(titles), self._mismatch(retriever.store.info)
            except (StoreUnavailableError, KnowledgeError) as error:
                if self._required:
                    raise
                self._retriever = None
                self._failure = str(error)
                self._resting_until = time.monotonic() + _REST_AFTER_FAILURE_S
        return [[] for _ in titles], [f"Written without knowledge: {self._failure}"]

    def _connect(self, place: StoreLocation) -> Retriever:
        store = open_store(place, JOB_RETRIES if self._required else REQUEST_RETRIES)
        return Retriever(store, self._record.word_counts if self._record else None, self._limit)

    def _mismatch(self, used: StoreInfo) -> list[str]:
        """Returns a warning if the store in use is not the one that the model was trained with."""
        if self._record is None or self._record.store == used:
            return []
        trained = self._record.store
        return [
            f"The model was trained with other knowledge ({trained.fingerprint[:8]}, {trained.entities:,} entities) "
            f"than it is using ({used.fingerprint[:8]}, {used.entities:,}). Train again to match them."
        ]
