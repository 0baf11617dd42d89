"""The bodies of the catalogue's and the readers' routes."""

from collections import Counter
from datetime import UTC, datetime

from pydantic import BaseModel, Field, model_validator

from serve.schemas import ArticleFields, Id, ModelId, Moment, RequestBody, ScoredItem


class ItemFields(ArticleFields):
    id: Id | None = Field(None, description="If given, it must be the one in the path.")
    expires_at: Moment | None = Field(None, description="From then on it is not recommended.")

    @model_validator(mode="after")
    def _expires_after_it_is_published(self) -> "ItemFields":
        if self.published_at and self.expires_at and self.expires_at < self.published_at:
            raise ValueError("expires_at is before published_at")
        return self


class NamedItem(ItemFields):
    id: Id


class Items(RequestBody):
    items: list[NamedItem] = Field(min_length=1, max_length=1000, description="All are stored, or none.")

    @model_validator(mode="after")
    def _each_once(self) -> "Items":
        name, count = Counter(item.id for item in self.items).most_common(1)[0]
        if count > 1:
            raise ValueError(f"the id {name} comes {count} times; give it once")
        return self


class Item(BaseModel):
    id: str
    title: str
    category: str | None
    abstract: str | None
    published_at: datetime | None
    expires_at: datetime | None


class ItemList(BaseModel):
    items: list[Item]


class Similar(BaseModel):
    items: list[ScoredItem] = Field(description="Most alike first. The score is a cosine.")
    model: ModelId


class Click(RequestBody):
    user: Id
    item: Id
    impression_id: Id | None = Field(None, description="Of the answer that showed the item.")
    time: Moment | None = Field(None, description="Default: now.")


class Reader(BaseModel):
    user: str
    history: list[str] = Field(description="Oldest first.")


class Erased(BaseModel):
    user: str
    clicks: int
    impressions: int


def moment_of(seconds: float | None) -> datetime | None:
    """Turns a stored time, in seconds since 1970, into the form that answers have."""
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
