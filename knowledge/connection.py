"""The seam to Elasticsearch and OpenSearch: one `request`, sent by whichever client the server calls for."""

import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import urllib3

from knowledge.address import Address
from knowledge.errors import KnowledgeError, StoreUnavailableError

PASSING_STATUSES = (408, 429, 500, 502, 503, 504)

_NO_ANSWER = 0

# A sender turns (method, path, parameters, body) into (status, reply). A body in bytes is newline-delimited JSON.
_Send = Callable[[str, str, dict[str, str], Any], tuple[int, Any]]


@dataclass(frozen=True)
class RetryPolicy:
    """The number of tries for a request, the wait between them, and the time limit of each."""

    tries: int = 5
    first_wait_s: float = 0.5
    timeout_s: float = 60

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
        self._send: _Send | None = None

    def __reduce__(self) -> tuple[type, tuple[Address, RetryPolicy]]:
        return Connection, (self.address, self.retries)  # A worker opens its own sockets.

    def request(self, method: str, path: str, body: Any = None, **parameters: str) -> Any:
        """Sends a request and returns the reply, or None for a 404. Failures that may pass are tried again."""
        for _ in self.retries.attempts():
            if not self._send:
                status, reply = self._greet()
            if self._send:
                status, reply = self._send(method, path, parameters, body)
            if status not in (_NO_ANSWER, *PASSING_STATUSES):
                break

        if 200 <= status < 300:
            return reply
        if status == 404:
            return None
        raise self._failure(status, reply)

    def _greet(self) -> tuple[int, Any]:
        """Asks the server what it is, and picks its client. Elasticsearch's client refuses to talk to OpenSearch."""
        try:
            with urllib3.PoolManager(ca_certs=self.address.ca_file) as pool:
                response = pool.request(
                    "GET",
                    f"{self.address.server}/",
                    headers=_authorization(self.address),
                    timeout=self.retries.timeout_s,
                    retries=False,
                )
        except urllib3.exceptions.HTTPError as error:
            return _NO_ANSWER, _cause(error)

        if response.headers.get("X-Elastic-Product") == "Elasticsearch":
            self._send = _elasticsearch(self.address, self.retries)
        # A read-only account may not see the banner.
        elif b"opensearch" in response.data.lower() or response.status == 403:
            self._send = _opensearch(self.address, self.retries)
        elif response.status not in (401, *PASSING_STATUSES):
            raise KnowledgeError(f"{self.address.server} is neither Elasticsearch nor OpenSearch. Check the URL.")
        return response.status, response.reason

    def _failure(self, status: int, reply: Any) -> Exception:
        server = self.address.server
        if status in (401, 403):
            return KnowledgeError(
                f"{server} refused the credentials ({status}). Set COPYDESK_ES_API_KEY, or COPYDESK_ES_USER and "
                "COPYDESK_ES_PASSWORD, for an account that may use this index."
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


def _elasticsearch(address: Address, retries: RetryPolicy) -> _Send:
    import elasticsearch

    logging.getLogger("elastic_transport").setLevel(logging.ERROR)  # It logs each failure with a traceback.
    tls: dict[str, Any] = {}
    if address.ca_file and address.server.startswith("https"):
        tls["ca_certs"] = address.ca_file
    client = elasticsearch.Elasticsearch(
        address.server, headers=_authorization(address), request_timeout=retries.timeout_s, max_retries=0, **tls
    )

    def send(method: str, path: str, parameters: dict[str, str], body: Any) -> tuple[int, Any]:
        # Left alone, a version 9 client asks for an API that version 8 servers refuse. Both speak this one.
        media = "application/vnd.elasticsearch+{}; compatible-with=8".format
        headers = {"accept": media("json")}
        if body is not None:
            headers["content-type"] = media("x-ndjson" if isinstance(body, bytes) else "json")
        try:
            return 200, client.perform_request(method, path, params=parameters, headers=headers, body=body).body
        except elasticsearch.ApiError as error:
            return error.status_code, error.body
        except elasticsearch.TransportError as error:
            return _NO_ANSWER, _cause(error)

    return send


def _opensearch(address: Address, retries: RetryPolicy) -> _Send:
    import opensearchpy

    logging.getLogger("opensearch").setLevel(logging.ERROR)
    client = opensearchpy.OpenSearch(
        address.server,
        headers=_authorization(address),
        ca_certs=address.ca_file,
        timeout=retries.timeout_s,
        max_retries=0,
    )

    def send(method: str, path: str, parameters: dict[str, str], body: Any) -> tuple[int, Any]:
        try:
            return 200, client.transport.perform_request(method, path, dict(parameters), body)
        except opensearchpy.ConnectionError as error:
            return _NO_ANSWER, _cause(error)
        except opensearchpy.TransportError as error:
            return int(error.status_code), error.info

    return send
