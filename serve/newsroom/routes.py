"""The catalogue's and the readers' routes. They wait for SQL, so FastAPI runs them in threads."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

from fastapi import APIRouter, Path, Query

from serve.errors import RequestError
from serve.newsroom.schemas import Click, Erased, Item, ItemFields, Items, Published, Reader, Similar
from serve.schemas import Id

if TYPE_CHECKING:
    from serve.newsroom.desk import Desk  # it imports torch

ItemId = Annotated[Id, Path(alias="id")]
UserId = Annotated[Id, Path()]


def newsroom_routes(desk: Callable[[], "Desk"]) -> APIRouter:
    """`desk` gives that of the model in service."""
    routes = APIRouter(prefix="/v1")

    @routes.post("/items")
    def publish_many(body: Items) -> Published:
        """Publish or replace many articles at once."""
        return Published(items=desk().publish({item.id: item for item in body.items}))

    @routes.get("/items/{id:path}/similar")
    def similar(name: ItemId, n: Annotated[int, Query(ge=1, le=1000)] = 10) -> Similar:
        """The articles that are most like this one."""
        return desk().similar(name, n)

    @routes.put("/items/{id:path}")
    def publish(name: ItemId, body: ItemFields) -> Item:
        """Publish an article, or replace it."""
        if body.id not in (None, name):
            raise RequestError(f"body.id is {body.id}, but the path has {name}. Leave it out.")
        return desk().publish({name: body})[0]

    @routes.get("/items/{id:path}")
    def item(name: ItemId) -> Item:
        return desk().item(name)

    @routes.delete("/items/{id:path}")
    def retract(name: ItemId) -> Item:
        """Retract an article, whichever model's catalogue has it."""
        return desk().retract(name)

    @routes.post("/clicks")
    def click(body: Click) -> Click:
        """Record a click. The reader's next answer depends on it."""
        return desk().click(body)

    @routes.get("/users/{user:path}")
    def reader(user: UserId) -> Reader:
        """What a reader has clicked."""
        return desk().reader(user)

    @routes.delete("/users/{user:path}")
    def erase(user: UserId) -> Erased:
        """Erase a reader's clicks, and all that was shown to them."""
        return desk().erase(user)

    return routes
