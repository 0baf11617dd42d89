"""The records that the stores read and write."""

from collections.abc import Sequence
from typing import NamedTuple

from modeling.nrms.catalogue import Article


class CatalogueEntry(NamedTuple):
    """An article as the newsroom last left it."""

    article: Article
    retracted: bool = False


class Impression(NamedTuple):
    """One logged recommendation: the reader's history at that time, and the articles that were shown."""

    id: str
    reader: str | None
    time: float
    model: str
    history: list[str]
    shown: list[str]
    kind: str = "feed"
    placement: str | None = None
    after: str | None = None
    first_position: int = 1
    sources: Sequence[str] = ()
    probabilities: Sequence[float] = ()
    experiment: str | None = None
    arm: str | None = None
    fallback: str | None = None
    descriptions: Sequence[int | None] | None = None
    audience: str | None = None


class ClickEvent(NamedTuple):
    """One click, or another type of event by which a reader showed interest in an item."""

    reader: str | None
    item: str
    time: float
    impression: str | None = None
    type: str = "click"
    value: float | None = None
    imported: bool = False
