"""Applies an editor's decision to a stored text."""

import time
from typing import NoReturn

from serve.db.descriptions import DescriptionStore
from serve.errors import ConflictError, NotFoundError, RequestError
from serve.review.schemas import Decision, StoredText

_DECIDED = {"state", "decided_by", "approved_for", "text", "edited", "verdict", "written"}


def find(store: DescriptionStore, number: int) -> StoredText:
    if not (stored := store.find(number)):
        raise NotFoundError(f"There is no description {number}. GET /v1/descriptions lists them.")
    return stored


def decide(store: DescriptionStore, number: int, decision: Decision) -> StoredText:
    """Stores the decision, unless the text has changed since the editor read it."""
    text = _as_read(store, number, decision.version)
    text.undo = text.model_dump(include=_DECIDED)
    text.state, text.decided_by = decision.state, "editor"
    if decision.text and decision.text != text.text:
        text.text, text.edited, text.verdict = decision.text, True, None
        text.written, text.counts = time.time(), {}
    if decision.state == "approved":
        if not text.text:
            raise RequestError("There is no text to approve. Give one in `text`.")
        text.approved_for = text.product
    return store.save(text) or _conflict(store, number)


def undo(store: DescriptionStore, number: int, version: int) -> StoredText:
    """Puts a text back as it was before the last decision."""
    text = _as_read(store, number, version)
    if not text.undo:
        raise RequestError("This description's last change was no decision, so it cannot be undone. Decide anew.")
    return store.save(StoredText(**text.model_dump(exclude={"undo"}) | text.undo)) or _conflict(store, number)


def _as_read(store: DescriptionStore, number: int, version: int) -> StoredText:
    text = find(store, number)
    return text if text.version == version else _conflict(store, number)


def _conflict(store: DescriptionStore, number: int) -> NoReturn:
    raise ConflictError(
        f"This description has changed since you read it, and is now {find(store, number).state}. "
        "Read it again before you decide."
    )
