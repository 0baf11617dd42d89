"""The catalogue's and the readers' routes. They wait for SQL, so FastAPI runs them in threads."""

from collections.abc import AsyncIterator, Callable
from typing import TYPE_CHECKING, Annotated

from fastapi import APIRouter, Depends, Path, Query, Request
from starlette.convertors import PathConvertor, register_url_convertor

from serve.errors import RequestError, UnavailableError
from serve.news.schemas import (
    Click,
    Clicks,
    Erased,
    Item,
    ItemChanges,
    ItemFields,
    ItemList,
    Items,
    Reader,
    RecordedClicks,
    Similar,
    SimilarQuery,
)
from serve.runtime.batching import OVERLOADED
from serve.schemas import Id

if TYPE_CHECKING:
    from serve.news.newsroom import Newsroom  # Importing it would import torch.

MAX_IN_FLIGHT = 64

ItemId = Annotated[Id, Path(alias="id")]
UserId = Annotated[Id, Path()]


class _AnyText(PathConvertor):
    regex = "(?s:.*)"  # An id may have slashes and line breaks.


register_url_convertor("any_text", _AnyText())


def newsroom_routes(newsroom: Callable[[], "Newsroom"]) -> APIRouter:
    """Builds the routes. `newsroom` raises NotFoundError on a server that has none."""
    in_flight = 0

    async def admitted() -> AsyncIterator[None]:
        nonlocal in_flight
        if in_flight >= MAX_IN_FLIGHT:
            raise UnavailableError(OVERLOADED)
        in_flight += 1
        try:
            yield
        finally:
            in_flight -= 1

    routes = APIRouter(prefix="/v1", dependencies=[Depends(admitted)])

    @routes.get("/items")
    def search(q: Annotated[str, Query(max_length=200)] = "", n: Annotated[int, Query(ge=1, le=1000)] = 20) -> ItemList:
        """Live articles whose headline or category has every word of `q`, most popular first."""
        return newsroom().catalogue.search(q, n)

    @routes.post("/items")
    def publish_many(body: Items) -> ItemList:
        """Publish or replace many articles at once."""
        published = newsroom().catalogue.publish({item.id: item for item in body.items})
        return ItemList(items=published, total=len(published))

    @routes.get("/items/{id:any_text}/similar")
    def similar(name: ItemId, query: Annotated[SimilarQuery, Query()]) -> Similar:
        """The articles that are most like this one."""
        return newsroom().similar(name, query)

    @routes.put("/items/{id:any_text}")
    def publish(name: ItemId, body: ItemFields) -> Item:
        """Publish an article, or replace it."""
        _require_same_id(name, body)
        return newsroom().catalogue.publish({name: body})[0]

    @routes.patch("/items/{id:any_text}")
    def change(name: ItemId, body: ItemChanges) -> Item:
        """Change some of an article's fields."""
        _require_same_id(name, body)
        return newsroom().catalogue.change(name, body)

    @routes.get("/items/{id:any_text}")
    def item(name: ItemId) -> Item:
        return newsroom().catalogue.item(name)

    @routes.delete("/items/{id:any_text}")
    def retract(name: ItemId) -> Item:
        """Retract an article, whichever model's catalogue has it."""
        return newsroom().catalogue.retract(name)

    def record(clicks: list[Click], request: Request) -> list[Click]:
        public = request.scope.get("public")
        return newsroom().record(public.clicks(clicks) if public else clicks)

    @routes.post("/clicks")
    def click(body: Click, request: Request) -> Click:
        """Record a click. The reader's next answer depends on it."""
        return record([body], request)[0]

    @routes.post("/clicks/batch")
    def click_many(body: Clicks, request: Request) -> RecordedClicks:
        """Record many clicks at once."""
        return RecordedClicks(clicks=record(body.clicks, request))

    @routes.get("/users/{user:any_text}")
    def reader(user: UserId) -> Reader:
        """What a reader has clicked."""
        return newsroom().reader(user)

    @routes.delete("/users/{user:any_text}")
    def erase(user: UserId) -> Erased:
        """Erase a reader's clicks, and all that was shown to them."""
        return newsroom().erase(user)

    return routes


def _require_same_id(name: str, body: ItemFields) -> None:
    if body.id not in (None, name):
        raise RequestError(f"body.id is {body.id}, but the path has {name}. Leave it out.")
