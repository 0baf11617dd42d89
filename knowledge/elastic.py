"""The store that a cluster shares: an index on Elasticsearch or OpenSearch."""

from collections.abc import Collection
from functools import cached_property
from typing import Any

from knowledge.connection import Connection
from knowledge.documents import MentionFilter, document_id, senses_in
from knowledge.entries import Entry
from knowledge.errors import KnowledgeError, StoreUnavailableError
from knowledge.store import StoreInfo, require_readable

_IDS_PER_REQUEST = 2000


class ElasticStore:
    """A store on a search server. It stays on the index that the alias first named, so a job never mixes two loads."""

    def __init__(self, connection: Connection) -> None:
        self.address = connection.address
        self._connection = connection

        mappings = connection.request("GET", f"/{self.address.alias}/_mapping") or {}
        metas = {index: found["mappings"].get("_meta", {}).get("copydesk") for index, found in mappings.items()}
        if len(metas) != 1 or not all(metas.values()):
            raise KnowledgeError(
                f"There is no knowledge at {self.address}. Load it with `copydesk index DUMP --url {self.address}`."
            )

        self.index, meta = metas.popitem()
        require_readable(meta["format"], str(self.address))
        self.info = StoreInfo(meta["fingerprint"], meta["entities"])
        self._filter_documents: int = meta["filter_documents"]

    def lookup(self, mentions: Collection[str]) -> dict[str, list[Entry]]:
        # The filter is megabytes to download, which a few titles would not repay.
        wanted = self._filter.possible(mentions) if len(mentions) > _IDS_PER_REQUEST else mentions
        by_id = {document_id(mention): mention for mention in wanted}
        return {by_id[name]: senses_in(source) for name, source in self._get(list(by_id)).items()}

    @cached_property
    def _filter(self) -> MentionFilter:
        ids = MentionFilter.document_ids(self._filter_documents)
        return MentionFilter.from_sources([self._get([name])[name] for name in ids])

    def _get(self, ids: list[str]) -> dict[str, Any]:
        sources: dict[str, Any] = {}
        for start in range(0, len(ids), _IDS_PER_REQUEST):
            documents = self._get_some(ids[start : start + _IDS_PER_REQUEST])
            sources |= {document["_id"]: document["_source"] for document in documents if "_source" in document}
        return sources

    def _get_some(self, ids: list[str]) -> list[dict[str, Any]]:
        """Fetches documents by id, and tries again if any has an error.

        A reply can be 200 while a shard is down. That shard's documents then have an error, which is not a miss.
        """
        for _ in self._connection.retries.attempts():
            fields = "docs._id,docs._source,docs.error.type"
            reply = self._connection.request("POST", f"/{self.index}/_mget", {"ids": ids}, filter_path=fields)
            errors = [each["error"]["type"] for each in reply["docs"] if "error" in each] if reply else ["not found"]
            if not errors:
                return reply["docs"]
        raise StoreUnavailableError(
            f"The index {self.index} at {self.address.server} cannot be read ({errors[0]}). "
            "Check the server's health, then run this again."
        )
