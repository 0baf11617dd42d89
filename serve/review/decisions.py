"""Applies an editor's decision to a stored text."""

import time

from serve.db.descriptions import DescriptionStore
from serve.errors import ConflictError, NotFoundError, RequestError
from serve.review.schemas import Decision, StoredText


def find(store: DescriptionStore, number: int) -> StoredText:
    if not (stored := store.find(number)):
        raise NotFoundError(f"There is no description {number}. GET /v1/descriptions lists them.")
    return stored


def decide(store: DescriptionStore, number: int, decision: Decision) -> StoredText:
    """Stores the decision, unless the text has changed since the editor read it."""
    text = find(store, number)
    if text.version == decision.version:
        if decision.text not in (None, text.text):
            text = text.model_copy(
                update={"text": decision.text, "verdict": None, "written": time.time(), "counts": {}}
            )
        if decision.state == "approved":
            if not text.text:
                raise RequestError("There is no text to approve. Give one in `text`.")
            text.approved_for = text.product
        text.state, text.decided_by = decision.state, "editor"
        if saved := store.save(text):
            return saved
    raise ConflictError(
        f"This description has changed since you read it, and is now {find(store, number).state}. "
        "Read it again before you decide."
    )
