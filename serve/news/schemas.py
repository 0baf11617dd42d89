"""The bodies of the catalogue's and the readers' routes."""

from collections import Counter
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from serve.schemas import ArticleFields, ArticleTitle, Controls, Id, ModelId, Moment, RequestBody, ScoredItem

_MOST_IN_QUERY = 30


class ItemFields(ArticleFields):
    id: Id | None = Field(None, description="If given, it must be the one in the path.")
    expires_at: Moment | None = Field(None, description="From then on it is not recommended.")

    @model_validator(mode="after")
    def _expires_after_it_is_published(self) -> "ItemFields":
        if self.published_at and self.expires_at and self.expires_at < self.published_at:
            raise ValueError("expires_at is before published_at")
        return self


class ItemChanges(ItemFields):
    """The fields to change. One that is left out stays as it is, and null clears any but the title."""

    title: ArticleTitle = ""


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
    url: str | None
    image: str | None
    tags: list[str]
    attributes: dict[str, Any]


class ItemList(BaseModel):
    items: list[Item]
    total: int = Field(description="How many articles there are. A search's `items` has only the first of them.")


class SimilarQuery(Controls):
    model_config = ConfigDict(strict=False, extra="allow")  # A query's values are text. An unknown one gets a warning.

    # An address holds far less than a body, so these lists are shorter.
    categories: list[Id] | None = Field(None, max_length=_MOST_IN_QUERY)
    exclude_categories: list[Id] = Field([], max_length=_MOST_IN_QUERY)
    tags: list[Id] | None = Field(None, max_length=_MOST_IN_QUERY)
    exclude_tags: list[Id] = Field([], max_length=_MOST_IN_QUERY)
    exclude: list[Id] = Field([], max_length=_MOST_IN_QUERY)
    n: int = Field(10, ge=1, le=1000)
    user: Id | None = Field(None, description="Who is shown the list. It is kept in the log.")


class Similar(BaseModel):
    items: list[ScoredItem] = Field(description="Most alike first. The score is a cosine.")
    warnings: list[str] = []
    impression_id: str | None = Field(None, description="Send it with a click. Null if the answer was not logged.")
    model: ModelId


class Click(RequestBody):
    user: Id | SkipJsonSchema[None] = Field(
        None,
        exclude_if=lambda user: user is None,
        description="Without one, it counts for the item but joins no history.",
    )
    item: Id
    type: Literal["click", "view", "read", "cart", "purchase"] = "click"
    value: float | None = Field(None, allow_inf_nan=False, description="Such as a price, or the seconds spent reading.")
    impression_id: Id | None = Field(None, description="Of the answer that showed the item.")
    time: Moment | None = Field(None, description="Default: now.")
    warnings: list[str] = Field([], description="Set in the answer.", json_schema_extra={"readOnly": True})


class Clicks(RequestBody):
    clicks: list[Click] = Field(min_length=1, max_length=1000, description="All are stored, or none.")


class RecordedClicks(BaseModel):
    clicks: list[Click]


class Reader(BaseModel):
    user: str
    history: list[str] = Field(description="Oldest first.")


class Erased(BaseModel):
    user: str
    clicks: int
    impressions: int
