"""What every store offers."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Protocol

from knowledge.entries import Entry
from knowledge.errors import KnowledgeError

FORMAT = 1


@dataclass(frozen=True)
class StoreInfo:
    fingerprint: str  # of the contents: the same dump gives the same one in either store
    entities: int


class Store(Protocol):
    @property
    def info(self) -> StoreInfo: ...

    def lookup(self, mentions: Collection[str]) -> dict[str, list[Entry]]:
        """The senses of each folded mention that names something, the plainest sense first."""


def require_readable(version: int, place: str) -> None:
    if version > FORMAT:
        raise KnowledgeError(
            f"{place} holds knowledge of format {version}, and this release reads up to {FORMAT}. Upgrade copydesk."
        )
