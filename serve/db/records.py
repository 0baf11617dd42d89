"""The records that the stores read and write."""

from typing import NamedTuple

from modeling.nrms.catalogue import Article


class CatalogueEntry(NamedTuple):
    """An article as the newsroom last left it."""

    article: Article
    expires: float | None = None
    retracted: bool = False


class Impression(NamedTuple):
    """One logged recommendation: the reader's history at that time, and the articles that were shown."""

    id: str
    reader: str | None
    time: float
    model: str
    history: list[str]
    shown: list[str]
