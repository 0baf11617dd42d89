"""The seam to Elasticsearch and OpenSearch: `request` and `bulk`, sent by whichever client the server calls for."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import urllib3

from knowledge.address import Address
from knowledge.errors import KnowledgeError, StoreUnavailableError

PASSING_STATUSES = (408, 429, 500, 502, 503, 504)

_NO_ANSWER = 0
_BULK_BYTES = 4 * 2**20


class _Client(NamedTuple):
    """What copydesk uses of either server's official client."""

    send: Callable[[str, str, dict[str, str], Any], Any]  # It takes a method, a path, parameters and a body.
    bulk: Callable[..., Iterable[tuple[bool, Any]]]  # This is `streaming_bulk`, bound to the client.
    errors: tuple[type[Exception], ...]


@dataclass(frozen=True)
class RetryPolicy:
    """The number of tries for a request, the wait between them, and the time limit of each."""

    tries: int = 5
    first_wait_s: float = 0.5
    timeout_s: float = 60

    def for_urllib3(self) -> urllib3.Retry:
        return urllib3.Retry(
            self.tries - 1,
            allowed_methods=None,
            status_forcelist=PASSING_STATUSES,
            backoff_factor=self.first_wait_s,
            raise_on_status=False,
        )

    def attempts(self) -> Iterator[int]:
        """Yields the number of each attempt, and sleeps twice as long before each further one."""
        for attempt in range(self.tries):
            time.sleep(self.first_wait_s * 2 ** (attempt - 1) if attempt else 0)
            yield attempt


JOB_RETRIES = RetryPolicy()
REQUEST_RETRIES = RetryPolicy(tries=1, timeout_s=2)  # This is for a request that someone is waiting on.


class Connection:
    """A connection to a search server, which finds out on first use whether that is Elasticsearch or OpenSearch."""

    def __init__(self, address: Address, retries: RetryPolicy) -> None:
        self.address = address
        self.retries = retries

    def __reduce__(self) -> tuple[type, tuple[Address, RetryPolicy]]:
        return Connection, (self.address, self.retries)  # A worker opens its own sockets.

    def request(self, method: str, path: str, body: Any = None, **parameters: str) -> Any:
        """Sends a request and returns the reply, or None for a 404. The client tries again what may pass."""
        client = self._client
        try:
            return client.send(method, path, parameters, body)
        except client.errors as error:
            if getattr(error, "status_code", None) == 404:
                return None
            raise self._failure_of(error) from None

    def bulk(self, index: str, documents: Sequence[tuple[str, Any]]) -> Iterator[tuple[bool, dict[str, Any]]]:
        """Stores each id's document, and yields for each whether that succeeded, with the server's result."""
        client = self._client
        try:
            results = client.bulk(
                documents,
                index=index,
                expand_action_callback=lambda document: ({"index": {"_id": document[0]}}, document[1]),
                chunk_size=len(documents),  # The caller has batched them, so only their bytes split them further.
                max_chunk_bytes=_BULK_BYTES,
                max_retries=self.retries.tries - 1,
                initial_backoff=self.retries.first_wait_s,
                raise_on_error=False,
                filter_path="items.index._id,items.index.status,items.index.error",
            )
            yield from ((stored, result["index"]) for stored, result in results)
        except client.errors as error:
            raise self._failure_of(error) from None

    @cached_property
    def _client(self) -> _Client:
        """Asks the server what it is, and picks its client. Elasticsearch's client refuses to talk to OpenSearch."""
        try:
            with urllib3.PoolManager(ca_certs=self.address.ca_file) as pool:
                response = pool.request(
                    "GET",
                    f"{self.address.server}/",
                    headers=_authorization(self.address),
                    timeout=self.retries.timeout_s,
                    retries=self.retries.for_urllib3(),
                    redirect=False,
                )
        except urllib3.exceptions.HTTPError as error:
            raise self._failure(_NO_ANSWER, _cause(error)) from None

        if response.headers.get("X-Elastic-Product") == "Elasticsearch":
            return _elasticsearch(self.address, self.retries)
        if b"opensearch" in response.data.lower() or response.status == 403:  # A read-only account sees no banner.
            return _opensearch(self.address, self.retries)
        if response.status in (401, *PASSING_STATUSES):
            raise self._failure(response.status, response.reason)
        raise KnowledgeError(f"{self.address.server} is neither Elasticsearch nor OpenSearch. Check the URL.")

    def _failure_of(self, error: Exception) -> Exception:
        if isinstance(status := getattr(error, "status_code", None), int):
            return self._failure(status, getattr(error, "body", None) or getattr(error, "info", None))
        return self._failure(_NO_ANSWER, _cause(error))

    def _failure(self, status: int, reply: Any) -> Exception:
        server = self.address.server
        if status in (401, 403):
            return KnowledgeError(
                f"{server} refused the credentials ({status}). Set COPYDESK_ES_API_KEY, or COPYDESK_ES_USER and "
                f"COPYDESK_ES_PASSWORD. On the indexes {self.address.alias}*, the account needs the privileges read "
                "and view_index_metadata, and to load them, also write and manage."
            )
        reason = str(reply.get("error", reply) if isinstance(reply, dict) else reply)[:300]
        if status == _NO_ANSWER and "SSL" in reason:
            return KnowledgeError(f"{server} failed the TLS check: {reason}. Set COPYDESK_ES_CA_FILE to its CA's file.")
        if status in (_NO_ANSWER, *PASSING_STATUSES):
            return StoreUnavailableError(
                f"The knowledge server {server} did not answer in {self.retries.tries} attempt(s): {reason}. "
                "Check that it is up, then run this again."
            )
        return KnowledgeError(f"{server} refused a request ({status}): {reason}. Check the server's log.")


def _authorization(address: Address) -> dict[str, str]:
    if address.api_key:
        return {"authorization": f"ApiKey {address.api_key}"}
    if address.login:
        return urllib3.make_headers(basic_auth=":".join(address.login), basic_auth_encoding="utf-8")
    return {}


def _cause(error: BaseException) -> str:
    """Describes the innermost error, since the outer ones only quote connection objects."""
    while True:
        if wrapped := getattr(error, "errors", ())[:1]:
            error = wrapped[0]
        elif cause := error.__cause__ or error.__context__:
            error = cause
        else:
            return f"{type(error).__name__}: {error}"


def _elasticsearch(address: Address, retries: RetryPolicy) -> _Client:
    import elasticsearch
    from elasticsearch.helpers import streaming_bulk

    class Client(elasticsearch.Elasticsearch):
        """Left alone, a version 9 client asks for an API that version 8 servers refuse. Both speak version 8's."""

        def perform_request(self, method: str, path: str, **request: Any) -> Any:
            media = "application/vnd.elasticsearch+{}; compatible-with=8".format
            headers = {"accept": media("json")}
            if request.get("body") is not None:
                headers["content-type"] = media("x-ndjson" if path.endswith("/_bulk") else "json")
            request["headers"] = headers
            return super().perform_request(method, path, **request)

    logging.getLogger("elastic_transport").setLevel(logging.ERROR)  # It logs each failure with a traceback.
    tls: dict[str, Any] = {}
    if address.ca_file and address.server.startswith("https"):
        tls["ca_certs"] = address.ca_file
    client = Client(
        address.server,
        headers=_authorization(address),
        request_timeout=retries.timeout_s,
        max_retries=retries.tries - 1,
        retry_on_status=PASSING_STATUSES,
        retry_on_timeout=True,
        retry_backoff_base=retries.first_wait_s,
        retry_backoff_cap=retries.timeout_s,
        **tls,
    )
    return _Client(
        send=lambda method, path, params, body: client.perform_request(method, path, params=params, body=body).body,
        bulk=partial(streaming_bulk, client, retry_on_status=PASSING_STATUSES),
        errors=(elasticsearch.ApiError, elasticsearch.TransportError),
    )


def _opensearch(address: Address, retries: RetryPolicy) -> _Client:
    import opensearchpy
    from opensearchpy.helpers import streaming_bulk

    class Retrying(opensearchpy.RequestsHttpConnection):
        """The client's own retries do not wait, so a server that restarts would outlast them. Those of urllib3 do."""

        def __init__(self, **settings: Any) -> None:
            super().__init__(**settings)
            self.session.trust_env = False
            adapter: Any = self.session.get_adapter(self.base_url)
            adapter.max_retries = retries.for_urllib3()

    logging.getLogger("opensearch").setLevel(logging.ERROR)
    client = opensearchpy.OpenSearch(
        address.server,
        connection_class=Retrying,
        headers=_authorization(address),
        ca_certs=address.ca_file,
        timeout=retries.timeout_s,
        max_retries=0,
    )
    return _Client(client.transport.perform_request, partial(streaming_bulk, client), (opensearchpy.TransportError,))
