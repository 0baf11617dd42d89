"""Opens a store of either kind."""

from pathlib import Path

from knowledge.address import Address
from knowledge.connection import Connection, Patience
from knowledge.elastic import ServedStore
from knowledge.embedded import EmbeddedStore

KnowledgePlace = Address | Path  # a server, or an embedded store's file


def open_store(place: KnowledgePlace, patience: Patience) -> EmbeddedStore | ServedStore:
    return EmbeddedStore(place) if isinstance(place, Path) else ServedStore(Connection(place, patience))
