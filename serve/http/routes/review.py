"""The review queue's routes. They need the database, and no model."""

from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Path, Query

from serve.db.descriptions import DescriptionStore
from serve.db.engine import Database
from serve.review import decisions
from serve.review.schemas import Decision, Queue, Reviewed, State, StoredText

Number = Annotated[int, Path(ge=1, lt=2**63)]


def review_routes(database: Callable[[], Database]) -> APIRouter:
    routes = APIRouter(prefix="/v1/descriptions")

    @routes.get("")
    def queue(
        state: State = "pending",
        after: Annotated[int, Query(ge=0, lt=2**63, description="The last `number` of the page before.")] = 0,
        n: Annotated[int, Query(ge=1, le=200)] = 50,
    ) -> Queue:
        """The stored descriptions that are in one state."""
        store = DescriptionStore(database())
        return Queue(descriptions=store.page(state, after, n), totals=store.totals())

    @routes.get("/{number}")
    def description(number: Number) -> StoredText:
        return decisions.find(DescriptionStore(database()), number)

    @routes.patch("/{number}")
    def decide(number: Number, body: Decision) -> StoredText:
        """Approve or reject a description, or put it back into the queue, with or without a new text."""
        return decisions.decide(DescriptionStore(database()), number, body)

    @routes.post("/{number}/undo")
    def undo(number: Number, body: Reviewed) -> StoredText:
        """Take the last decision back, with any edit."""
        return decisions.undo(DescriptionStore(database()), number, body.version)

    return routes
