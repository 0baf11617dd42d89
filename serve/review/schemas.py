"""A stored description, and the bodies of the review queue's routes."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, StringConstraints

from serve.schemas import Claim, RequestBody, Status

State = Literal["pending", "approved", "rejected"]
EditedText = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=10_000, pattern=r"^[^\x00]*$")
]


class Product(BaseModel):
    title: str
    attributes: dict[str, str]


class Verdict(BaseModel):
    status: Status
    claims: list[Claim] = []
    unsupported: list[Claim] = []
    warnings: list[str] = []
    fallback: bool = Field(False, description="Set when the model gave no fit text, so this states the facts.")


class StoredText(BaseModel):
    number: int = 0
    item: str
    audience: str = Field(description="Empty for a text that is for anyone.")
    version: int = Field(0, description="It goes up with every change. Send it with a decision.")
    state: State = "pending"
    decided_by: Literal["editor", "rule"] | None = None
    product: Product = Field(description="The facts that the text was last checked against.")
    approved_for: Product | None = Field(None, description="The facts as they were when it was last approved.")
    text: str = Field(description="Empty if the model could write none.")
    edited: bool = Field(False, description="Whether an editor has changed the draft.")
    verdict: Verdict | None = Field(description="The verifier's. Null after an edit, until the facts change.")
    model: str = Field(description="The one that wrote the draft.")
    written: float = Field(description="When the text last changed, in seconds since 1970.")
    suits: bool = Field(False, description="Whether the product itself is for this audience.")
    counts: dict[str, tuple[int, int]] = Field({}, description="Its showings and clicks, by the readers' audience.")
    undo: dict[str, Any] | None = Field(None, description="The fields before the last change, if an editor made it.")


class Queue(BaseModel):
    descriptions: list[StoredText] = Field(description="In the order of their numbers.")
    totals: dict[State, int]


class Reviewed(RequestBody):
    version: int = Field(ge=0, lt=2**31, description="The one that was read. Any other gets a 409.")


class Decision(Reviewed):
    state: State
    text: EditedText | None = Field(None, description="Replaces the text.")
