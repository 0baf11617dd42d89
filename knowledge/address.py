"""The address and credentials of a search server's knowledge. Printing an address never shows its secrets."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from knowledge.errors import KnowledgeError

DEFAULT_ALIAS = "copydesk-knowledge"

_ALIAS = re.compile(r"[a-z0-9][a-z0-9_.-]{0,199}")


def is_server(place: str) -> bool:
    return place.lower().startswith(("http://", "https://"))


@dataclass(frozen=True)
class Address:
    """A search server, the alias of the knowledge on it, and the credentials to reach it."""

    server: str
    alias: str
    ca_file: str | None = None
    login: tuple[str, str] | None = field(default=None, repr=False)
    api_key: str | None = field(default=None, repr=False)

    @classmethod
    def parse(cls, url: str) -> "Address":
        """Parses `http[s]://[USER:PASSWORD@]HOST:PORT[/ALIAS]`, and completes it from the environment."""
        try:
            parts = urlsplit(url)
            port = parts.port or (443 if parts.scheme == "https" else 80)
            prefix, _, alias = parts.path.rstrip("/").rpartition("/")
            valid = is_server(url) and parts.hostname and "@" not in parts.path and not (parts.query or parts.fragment)
        except ValueError:
            valid = False
        if not valid or not _ALIAS.fullmatch(alias or DEFAULT_ALIAS):
            # The URL is not quoted back: it may hold a password, and we could not tell where.
            raise KnowledgeError(
                "The knowledge server's URL is not valid. Write it as http://HOST:9200 or http://HOST:9200/NAME, "
                "with a lower-case NAME, and percent-encode any password in it."
            )

        host = f"[{parts.hostname}]" if ":" in str(parts.hostname) else parts.hostname
        user = unquote(parts.username or "") or os.environ.get("COPYDESK_ES_USER")
        password = unquote(parts.password or "") or os.environ.get("COPYDESK_ES_PASSWORD", "")
        ca_file = os.environ.get("COPYDESK_ES_CA_FILE")
        return cls(
            server=f"{parts.scheme}://{host}:{port}{prefix}",
            alias=alias or DEFAULT_ALIAS,
            ca_file=str(Path(ca_file).absolute()) if ca_file else None,
            login=(user, password) if user else None,
            api_key=os.environ.get("COPYDESK_ES_API_KEY") or None,
        )

    def __str__(self) -> str:
        return f"{self.server}/{self.alias}"
