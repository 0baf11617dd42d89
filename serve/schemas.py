"""The requests and answers that the command line, the MLflow pyfunc and HTTP share."""

import time
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from itertools import islice
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PrivateAttr,
    Strict,
    StringConstraints,
    model_validator,
)

from modeling.kobe.product import MAX_ATTRIBUTES

_TEXT = r"^[^\x00]*$"  # PostgreSQL cannot store NUL.
_MAX_NEW_CANDIDATES = 1000  # Each has to be encoded while other readers wait.
_CANDIDATES_PER_PLAIN_REQUEST = 100
_ERRORS_SHOWN = 10
_MOST_FIELDS = 50


def _in_utc(moment: datetime) -> datetime:
    if not 1900 <= moment.year < 9000:
        raise ValueError("the year must be from 1900 to 8999")
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


Id = Annotated[str, StringConstraints(min_length=1, max_length=256, pattern=_TEXT)]
Ids = Annotated[list[Id], Field(fail_fast=True)]  # An error for each of very many would hold up other callers.
Title = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]
ArticleTitle = Annotated[Title, StringConstraints(pattern=_TEXT)]
Moment = Annotated[datetime, Strict(False), AfterValidator(_in_utc)]  # A time without a zone is in UTC.
Link = Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000, pattern=_TEXT)]
Wish = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=60, pattern=r"^[^\x00-\x1f]*$")]
Status = Literal["ok", "review", "none"]
Attribute = Link | bool | int | Annotated[float, Field(allow_inf_nan=False)]


class RequestBody(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    @model_validator(mode="before")
    @classmethod
    def _has_few_fields(cls, given: Any) -> Any:
        """Refuses a flood of unknown fields at once. An error for each would hold up other callers."""
        if isinstance(given, dict) and len(given) > _MOST_FIELDS:
            raise ValueError(f"there are {len(given):,} fields; the known ones are {', '.join(cls.model_fields)}")
        return given


class ArticleFields(RequestBody):
    title: ArticleTitle
    category: Annotated[str, StringConstraints(strip_whitespace=True, max_length=256, pattern=_TEXT)] | None = None
    abstract: Annotated[str, StringConstraints(strip_whitespace=True, max_length=10_000, pattern=_TEXT)] | None = None
    published_at: Moment | None = None
    url: Link | None = None
    image: Link | None = Field(None, description="A picture's URL.")
    tags: Ids | None = Field(None, max_length=100)
    attributes: Annotated[dict[Id, Attribute], Field(fail_fast=True)] | None = Field(
        None, max_length=100, description="Such as a price. Only handed back."
    )


class Candidate(ArticleFields):
    """An article that the catalogue lacks, or a known one under a new headline."""

    id: Id


class Controls(RequestBody):
    """What an editor can ask of any list of articles, and how that list is logged."""

    categories: Ids | None = Field(None, max_length=1000, description="Only articles in these.")
    exclude_categories: Ids = Field([], max_length=1000, description="No article in these.")
    tags: Ids | None = Field(None, max_length=1000, description="Only articles with one of these.")
    exclude_tags: Ids = Field([], max_length=1000, description="No article with one of these.")
    max_age_hours: float | None = Field(
        None, gt=0, le=10**7, description="Only articles that were published this recently. Undated ones are left out."
    )
    exclude: Ids = Field([], max_length=10_000, description="Never these, even if they are pinned.")
    max_per_category: int | None = Field(None, ge=1, le=10_000)
    diversity: float = Field(0, ge=0, le=1, description="How much unlikeness to the results above counts.")
    placement: Id | None = Field(None, description="Where on the site the list goes. It is kept in the log.")
    log: bool = Field(True, description="False for a preview, which is neither trained on nor counted as shown.")
    _asked_at: float = PrivateAttr(default_factory=time.time)

    @property
    def asked_at(self) -> float:
        """Returns when the request arrived. It is not logged if its reader has been erased since."""
        return self._asked_at


class RecommendRequest(Controls):
    history: Ids = Field([], max_length=10_000, description="What the reader clicked, oldest first.")
    user: Id | None = Field(None, description="Without a history, this reader's recorded clicks are used.")
    candidates: Annotated[list[Id | Candidate], Field(fail_fast=True)] | None = Field(
        None, max_length=10_000, description="What to rank. Default: the catalogue without what was read."
    )
    n: int | None = Field(None, ge=1, le=1000, description="Default: all candidates, or 10 of the catalogue.")
    pin: Ids = Field([], max_length=100, description="These first, in this order.")
    after: Id | None = Field(None, description="The `impression_id` of the page before. No earlier page is repeated.")
    explain: bool = Field(False, description="Give each result's `because`.")
    describe: bool = Field(False, description="Give each result its approved `description`, if it has one.")

    @model_validator(mode="after")
    def _brings_few_articles(self) -> "RecommendRequest":
        if sum(isinstance(each, Candidate) for each in self.candidates or []) > _MAX_NEW_CANDIDATES:
            raise ValueError(f"at most {_MAX_NEW_CANDIDATES} candidates may bring a title; publish the others first")
        return self

    @property
    def weight(self) -> int:
        """Estimates how many plain requests this one is worth in a queue."""
        return 1 + (len(self.candidates or []) + (self.n or 0)) // _CANDIDATES_PER_PLAIN_REQUEST


class DescribeRequest(RequestBody):
    title: Title | None = Field(None, description="A product needs a title, attributes or both.")
    attributes: Annotated[dict[Id, Title], Field(fail_fast=True)] | None = Field(
        None, max_length=MAX_ATTRIBUTES, description="Such as colour: red."
    )
    aspect: Id | None = Field(None, description="Default: the likeliest for this product.")
    user_category: Id | None = Field(None, description="Default: the likeliest for this product.")
    n: int = Field(1, ge=1, le=10, description="How many different descriptions to write.")
    seed: int = Field(0, ge=0, le=2**53, description="The same request and seed give the same text.")
    max_length: int | None = Field(None, ge=1, le=100_000, description="In characters. Whole sentences are kept.")
    banned: list[Annotated[str, StringConstraints(min_length=1, max_length=30)]] = Field(
        [], max_length=200, description="Phrases to avoid, beside those of the word lists."
    )
    guard: bool | None = Field(None, description="Block unsupported claims. Default: as the model was set up.")
    strict: bool = Field(False, description="Give only descriptions whose status is ok, or none.")
    tone: Wish | None = Field(None, description="Such as playful. Only an instruct model follows it.")
    language: Wish | None = Field(None, description="Such as French. Only an instruct model follows it.")
    keywords: list[Wish] = Field([], max_length=20, description="Words that must appear. They are claims like others.")
    bullets: int = Field(0, ge=0, le=10, description="Also list up to this many of the product's facts.")
    seo: bool = Field(False, description="Also give `seo_title` and `meta_description`.")

    @model_validator(mode="after")
    def _says_something(self) -> "DescribeRequest":
        if not (self.title or self.attributes):
            raise ValueError("give a title, attributes or both")
        return self

    @property
    def weight(self) -> int:
        """Estimates how many plain requests this one is worth in a queue."""
        return self.n


class ModelId(BaseModel):
    name: str
    version: int | None = Field(description="Null for a bundle loaded from a folder.")

    @property
    def label(self) -> str:
        return self.name if self.version is None else f"{self.name}/{self.version}"


class Example(BaseModel):
    title: str | None
    attributes: dict[str, str] | None


class ModelCard(ModelId):
    kind: Literal["nrms", "kobe"]
    articles: int | None = None
    aspects: list[str] | None = None
    aspect_names: dict[str, str] | None = Field(None, description="Other names that the aspects answer to.")
    user_categories: list[str] | None = None
    examples: list[Example] | None = Field(None, description="Validation products for which its text was ok.")
    problem: str | None = Field(None, description="Why the server is not following its alias, database or experiment.")
    experiment: str | None = Field(None, description="The one that this replica is running, if any.")
    unlogged: int | None = Field(None, description="The answers that this replica could not log, if there are any.")


class Headline(BaseModel):
    id: str
    title: str


class ScoredItem(Headline):
    score: float
    category: str | None
    published_at: datetime | None = None
    url: str | None = None
    image: str | None = None
    tags: list[str] | None = None
    attributes: dict[str, Any] | None = None
    description: str | None = Field(None, description="Its approved text, if `describe` was asked for.")
    pinned: bool = False
    source: str | None = Field(None, description="How it came to be in this list, such as trending or explore.")
    probability: float = Field(1.0, exclude=True)  # This is its chance of being shown, which only the log reads.
    because: list[Headline] | None = Field(None, description="The earlier reads that raised its score most.")


class RecommendResponse(BaseModel):
    items: list[ScoredItem] = Field(description="Best first, unless a control says otherwise.")
    fallback: Literal["popular"] | None = Field(description="Set when no click in the history is known.")
    unknown_ids: list[str] = Field(description="Ids that are not known, and pins and candidates that are not live.")
    warnings: list[str] = []
    impression_id: str | None = Field(None, description="Send it with a click. Null if the answer was not logged.")
    experiment: str | None = Field(None, description="The running experiment, if this reader is in it.")
    arm: str | None = Field(None, description="The label of the reader's arm in it.")
    model: ModelId


class Claim(BaseModel):
    kind: str = Field(description="material, colour, brand, number, detail, or contradiction.")
    text: str
    start: int | None = Field(None, description="Where it begins in the description, in Unicode code points.")
    end: int | None = None
    source: str | None = Field(None, description="The title, attribute or entry that supports or contradicts it.")


class Description(BaseModel):
    text: str
    unsupported: list[Claim] = Field(description="Claims in the text that have no source, or contradict the product.")
    status: Status = Field("review", description="ok, or review for the reasons in `unsupported` and `warnings`.")
    warnings: list[str] = Field([], description="What else is wrong with this text.")
    claims: list[Claim] = Field([], description="The claims that have a source.")
    fallback: bool = Field(False, description="Set when the model gave no fit text, so this states the facts.")
    bullets: list[str] = []
    seo_title: str | None = Field(None, description="At most 60 characters.")
    meta_description: str | None = Field(None, description="At most 160 characters.")


class Fact(BaseModel):
    entity: str
    text: str


class DescribeResponse(BaseModel):
    descriptions: list[Description] = Field(description="Fewer than n, or none, comes with a warning.")
    status: Status = Field("none", description="That of the first description, or none if there is none.")
    facts: list[Fact]
    aspect: str | None = Field(description="The one used, if the model takes any.")
    user_category: str | None = Field(description="The one used, if the model takes any.")
    guessed: list[str] = Field(description="Which of those two the model picked itself.")
    warnings: list[str]
    model: ModelId
    was_guarded: bool = Field(False, exclude=True)  # Only the metrics read this.


def moment_of(seconds: float | None) -> datetime | None:
    """Turns a stored time, in seconds since 1970, into the form that answers have."""
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


def explain(errors: Iterable[Mapping[str, Any]]) -> str:
    """Joins pydantic's first errors into one line that names each field."""
    return "; ".join(
        f"{'.'.join(str(part)[:100] for part in error['loc']) or 'request'}: {error['msg']}"
        for error in islice(errors, _ERRORS_SHOWN)
    )
