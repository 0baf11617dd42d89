"""The requests and answers that the command line, the MLflow pyfunc and HTTP share."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from modeling.kobe.product import MAX_ATTRIBUTES

Id = Annotated[str, StringConstraints(min_length=1, max_length=256)]
Title = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


class Article(_Request):
    """An article that the model has never seen, or a known one under a new headline."""

    id: Id
    title: Title


class RecommendRequest(_Request):
    history: list[Id] = Field([], max_length=10_000, description="What the reader clicked, oldest first.")
    candidates: list[Id | Article] | None = Field(
        None, max_length=10_000, description="What to rank. Default: the catalogue without what was read."
    )
    n: int | None = Field(None, ge=1, le=10_000, description="Default: all candidates, or 10 of the catalogue.")


class DescribeRequest(_Request):
    title: Title | None = Field(None, description="A product needs a title, attributes or both.")
    attributes: dict[Id, Title] | None = Field(None, max_length=MAX_ATTRIBUTES, description="Such as colour: red.")
    aspect: Id | None = Field(None, description="Default: the most frequent in training.")
    user_category: Id | None = Field(None, description="Default: the most frequent in training.")
    n: int = Field(1, ge=1, le=10, description="How many different descriptions to write.")
    seed: int = Field(0, ge=0, le=2**53, description="The same request and seed give the same text.")

    @model_validator(mode="after")
    def _says_something(self) -> "DescribeRequest":
        if not (self.title or self.attributes):
            raise ValueError("give a title, attributes or both")
        return self


class ModelId(BaseModel):
    name: str
    version: int | None = Field(description="Null for a bundle loaded from a folder.")


class ModelCard(ModelId):
    kind: Literal["nrms", "kobe"]
    articles: int | None = None
    aspects: list[str] | None = None
    user_categories: list[str] | None = None
    problem: str | None = Field(None, description="Why the server is not following its alias.")


class ScoredItem(BaseModel):
    id: str
    title: str
    score: float


class RecommendResponse(BaseModel):
    items: list[ScoredItem] = Field(description="Best first.")
    fallback: Literal["popular"] | None = Field(description="Set when no click in the history is known.")
    unknown_ids: list[str]
    model: ModelId


class Description(BaseModel):
    text: str


class Fact(BaseModel):
    entity: str
    text: str


class DescribeResponse(BaseModel):
    descriptions: list[Description]
    facts: list[Fact]
    aspect: str | None = Field(description="The one used, if the model takes any.")
    user_category: str | None = Field(description="The one used, if the model takes any.")
    warnings: list[str]
    model: ModelId


def explain(errors: Iterable[Mapping[str, Any]]) -> str:
    """Pydantic's errors as one line that names each field."""
    return "; ".join(f"{'.'.join(map(str, error['loc'])) or 'request'}: {error['msg']}" for error in errors)
