"""The route that gives a page's new visitor an id."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from serve.errors import NotFoundError
from serve.http.public import KEY, PublicAccess


class Visitor(BaseModel):
    user: str = Field(description="A new id, a dot and its signature. The public key takes it as `user`.")


def visitor_routes(public: PublicAccess | None) -> APIRouter:
    routes = APIRouter(prefix="/v1")

    @routes.post("/visitors")
    async def new_visitor() -> Visitor:
        """Make a signed id for a visitor who has none. Nothing is stored."""
        if not public:
            raise NotFoundError(f"This server has no public key, so its ids need no signature. Set {KEY}.")
        return Visitor(user=public.new_visitor())

    return routes
