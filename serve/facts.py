"""Finds the knowledge that a KOBE bundle was trained with."""

from dataclasses import asdict, dataclass

from knowledge.embedded import EmbeddedStore
from knowledge.entries import Entry
from knowledge.retrieval import Retriever
from knowledge.store import Store, StoreInfo
from knowledge.words import WordCounts
from modeling import bundle as files
from modeling.bundle import Bundle


@dataclass(frozen=True)
class KnowledgeRecord:
    """What a bundle says of its knowledge."""

    store: StoreInfo
    word_counts: WordCounts

    def to_json(self) -> dict[str, object]:
        return asdict(self)

    @classmethod
    def of(cls, bundle: Bundle) -> "KnowledgeRecord | None":
        if not bundle.has(files.KNOWLEDGE):
            return None
        stored = bundle.json(files.KNOWLEDGE)
        return cls(StoreInfo(**stored["store"]), WordCounts(**stored["word_counts"]))


class FactFinder:
    def __init__(self, bundle: Bundle, limit: int, override: Store | None) -> None:
        record = KnowledgeRecord.of(bundle)
        store = override or (record and EmbeddedStore(bundle.folder / files.KNOWLEDGE_STORE))
        self._retriever = Retriever(store, record.word_counts if record else None, limit) if store else None

    @property
    def has_store(self) -> bool:
        return self._retriever is not None

    def find(self, titles: list[str]) -> tuple[list[list[Entry]], list[str]]:
        """Each title's facts, and what the caller should be warned of."""
        if self._retriever is None:
            warning = "Written without knowledge: this model was trained on .fact files. Give it --knowledge."
            return [[] for _ in titles], [warning]
        return self._retriever.retrieve(titles), []
