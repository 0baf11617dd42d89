"""Loads knowledge into a new index, and points the alias at it only once it is complete."""

import re
import uuid
from array import array
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from itertools import islice

import numpy as np

from knowledge.connection import REQUEST_RETRIES, Connection
from knowledge.documents import Document, MentionFilter, mention_document, mention_hash
from knowledge.elastic import ElasticStore
from knowledge.embedded import EmbeddedStore
from knowledge.errors import KnowledgeError, StoreUnavailableError
from knowledge.store import FORMAT

_BATCH_DOCUMENTS = 2000
_SENDERS = 2
_WHILE_LOADING = {"number_of_replicas": 0, "refresh_interval": "-1", "translog.durability": "async"}
_AFTERWARDS = {"auto_expand_replicas": "0-1", "refresh_interval": None, "translog.durability": None}


def current_indexes(connection: Connection) -> list[str]:
    """Returns the indexes that the alias points at, and refuses a name that is in use for something else."""
    address = connection.address
    mappings = connection.request("GET", f"/{address.alias}/_mapping") or {}
    if any(
        index == address.alias or "copydesk" not in found["mappings"].get("_meta", {})
        for index, found in mappings.items()
    ):
        raise KnowledgeError(f"{address} holds something other than copydesk's knowledge. End the URL in another name.")
    return list(mappings)


def publish(
    source: EmbeddedStore, connection: Connection, advance: Callable[[int], None] = lambda _: None
) -> ElasticStore:
    """Copies an embedded store to a server, and calls `advance` with the size of each stored batch of mentions."""
    alias = connection.address.alias
    index = f"{alias}-{datetime.now(UTC):%Y%m%d%H%M%S%f}-{uuid.uuid4().hex[:6]}"
    current_indexes(connection)
    try:
        _load(source, connection, index, advance)
    except BaseException:
        with suppress(KnowledgeError, StoreUnavailableError):  # The next load clears away what this cannot.
            Connection(connection.address, REQUEST_RETRIES).request("DELETE", f"/{index}")
        raise

    previous = current_indexes(connection)
    actions = [{"remove": {"index": old, "alias": alias}} for old in previous]
    connection.request("POST", "/_aliases", {"actions": [*actions, {"add": {"index": index, "alias": alias}}]})

    # The previous index stays, for the jobs and servers that are still reading it.
    for name in connection.request("GET", f"/{alias}-*/_alias") or {}:
        if re.fullmatch(rf"{re.escape(alias)}-\d{{20}}-[0-9a-f]{{6}}", name) and name < index and name not in previous:
            connection.request("DELETE", f"/{name}")
    return ElasticStore(connection)


def _load(source: EmbeddedStore, connection: Connection, index: str, advance: Callable[[int], None]) -> None:
    is_tuned = _create(connection, index)
    hashes = array("I")

    def documents() -> Iterator[Document]:
        for mention, senses in source:
            hashes.append(mention_hash(mention))
            yield mention_document(mention, senses)

    _store(connection, index, documents(), advance)
    filter_documents = list(MentionFilter(np.sort(np.asarray(hashes))).documents())
    _store(connection, index, filter_documents, lambda _: None)
    if is_tuned:
        connection.request("POST", f"/{index}/_flush")
    connection.request("POST", f"/{index}/_refresh")

    stored = (connection.request("GET", f"/{index}/_count") or {}).get("count", 0)
    sent = len(hashes) + len(filter_documents)
    if stored != sent:
        raise StoreUnavailableError(f"The server holds {stored:,} of the {sent:,} documents sent. Run this again.")

    meta = {"format": FORMAT, **asdict(source.info), "filter_documents": len(filter_documents)}
    connection.request("PUT", f"/{index}/_mapping", {"_meta": {"copydesk": meta}})
    if is_tuned:
        connection.request("PUT", f"/{index}/_settings", {"index": _AFTERWARDS})


def _create(connection: Connection, index: str) -> bool:
    """Creates an index, and tells whether it is tuned for loading. Elasticsearch Serverless allows no such tuning."""
    plain = {"mappings": {"dynamic": False}}
    try:
        connection.request("PUT", f"/{index}", {"settings": _WHILE_LOADING, **plain})
    except KnowledgeError as error:
        if "serverless" not in str(error):
            raise
        connection.request("PUT", f"/{index}", plain)
        return False
    return True


def _store(connection: Connection, index: str, documents: Iterable[Document], advance: Callable[[int], None]) -> None:
    """Sends the documents in batches, and builds the next batch while the server works on the last ones."""
    remaining = iter(documents)
    in_flight: deque[Future[int]] = deque()
    with ThreadPoolExecutor(_SENDERS) as senders:
        while batch := list(islice(remaining, _BATCH_DOCUMENTS)):
            if len(in_flight) == _SENDERS:
                advance(in_flight.popleft().result())
            in_flight.append(senders.submit(_send, connection, index, batch))
        for sending in in_flight:
            advance(sending.result())


def _send(connection: Connection, index: str, batch: list[Document]) -> int:
    """Stores one batch, and returns its size."""
    if failed := [result for stored, result in connection.bulk(index, batch) if not stored]:
        raise StoreUnavailableError(
            f"The server rejected {len(failed):,} document(s), first {failed[0].get('_id')!r}: "
            f"{str(failed[0].get('error'))[:300]}. Nothing was switched. Fix the cause, then run this again."
        )
    return len(batch)
