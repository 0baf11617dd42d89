"""The API key. Only its digest leaves the process that read it."""

import hashlib
import hmac
import ipaddress
import os
import re
from dataclasses import dataclass, field

from serve.errors import UnprotectedError

VARIABLE = "COPYDESK_API_KEY"


@dataclass(frozen=True)
class ApiKey:
    """The server's key, held as its SHA-256 digest."""

    digest: bytes = field(repr=False)

    @classmethod
    def of(cls, key: str) -> "ApiKey":
        return cls(hashlib.sha256(key.encode()).digest())

    @classmethod
    def from_environment(cls, variable: str = VARIABLE) -> "ApiKey | None":
        if not (key := os.environ.get(variable, "").strip()):
            return None
        if not re.fullmatch(r"[!-~]+", key):
            raise UnprotectedError(f"{variable} would not fit in a header. Use printable ASCII, without spaces.")
        return cls.of(key)

    def opens(self, authorization: bytes) -> bool:
        """Tells whether an Authorization header carries this key.

        Digests are compared, so the time taken tells nothing of the key, not even its length.
        """
        scheme, _, given = authorization.partition(b" ")
        return hmac.compare_digest(hashlib.sha256(given.strip()).digest(), self.digest) and scheme.lower() == b"bearer"


def require_protection(host: str, key: ApiKey | None, allow_no_key: bool) -> None:
    """Refuses to serve beyond loopback without a key, unless that was explicitly allowed."""
    if not (key or allow_no_key or is_loopback(host)):
        raise UnprotectedError(unprotected_message(host))


def unprotected_message(host: str) -> str:
    return (
        f"Whoever reaches {host or 'this machine'} could use the models and change the catalogue. Set {VARIABLE}, "
        "or, if something else guards the port, give --allow-no-key (in a Serve config, allow_no_key: true)."
    )


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
