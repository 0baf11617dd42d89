"""Opens a store of either kind."""

from pathlib import Path

from knowledge.address import Address
from knowledge.connection import Connection, RetryPolicy
from knowledge.elastic import ElasticStore
from knowledge.embedded import EmbeddedStore
from knowledge.store import StoreInfo

StoreLocation = Address | Path  # A store is on a server, or in an embedded store's file.


def open_store(place: StoreLocation, retries: RetryPolicy) -> EmbeddedStore | ElasticStore:
    return EmbeddedStore(place) if isinstance(place, Path) else ElasticStore(Connection(place, retries))


def check_store(place: StoreLocation, retries: RetryPolicy) -> StoreInfo:
    """Opens a store and looks a word up, since a key may open a server's alias and not the index behind it."""
    store = open_store(place, retries)
    store.lookup(["copydesk"])
    return store.info
