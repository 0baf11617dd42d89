"""The interface that every knowledge store offers."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Protocol

from knowledge.entries import Entry
from knowledge.errors import KnowledgeError

FORMAT = 1


@dataclass(frozen=True)
class StoreInfo:
    """The identity and size of a store's contents."""

    fingerprint: str  # This hashes the contents, so the same dump gives the same one in either store.
    entities: int


class Store(Protocol):
    """A source of encyclopedia entries, which are looked up by mention."""

    @property
    def info(self) -> StoreInfo: ...

    def lookup(self, mentions: Collection[str]) -> dict[str, list[Entry]]:
        """Returns the senses of each folded mention that names something, the plainest sense first."""


def require_readable(version: int, place: str) -> None:
    """Raises KnowledgeError if a store's format is newer than this release can read."""
    if version > FORMAT:
        raise KnowledgeError(
            f"{place} holds knowledge of format {version}, and this release reads up to {FORMAT}. Upgrade copydesk."
        )
