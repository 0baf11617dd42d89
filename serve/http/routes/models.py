"""The routes that ask a model, singly or in batches."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field, ValidationError, WrapValidator

from modeling.bundle import Kind
from serve.errors import RequestError
from serve.http.problems import Problem, problem_of
from serve.runtime.backends import Backend
from serve.schemas import DescribeRequest, DescribeResponse, RecommendRequest, RecommendResponse, RequestBody, explain

_RESULTS = "In the requests' order. One that failed has its problem here, and the others stand."


def _or_its_error(value: Any, validate: Callable[[Any], Any]) -> Any:
    """Validates one request of a batch. An error is returned in its place, so that the others are still answered."""
    try:
        return validate(value)
    except ValidationError as error:
        return RequestError(explain(error.errors()))


class RecommendBatch(RequestBody):
    requests: list[Annotated[RecommendRequest, WrapValidator(_or_its_error)]] = Field(min_length=1, max_length=64)


class DescribeBatch(RequestBody):
    requests: list[Annotated[DescribeRequest, WrapValidator(_or_its_error)]] = Field(min_length=1, max_length=32)


class RecommendResults(BaseModel):
    results: list[RecommendResponse | Problem] = Field(description=_RESULTS)


class DescribeResults(BaseModel):
    results: list[DescribeResponse | Problem] = Field(description=_RESULTS)


def model_routes(backend: Callable[[Kind], Backend]) -> APIRouter:
    routes = APIRouter(prefix="/v1")

    @routes.post("/recommend")
    async def recommend(body: RecommendRequest) -> RecommendResponse:
        """Rank the given candidates, or the whole catalogue without what was read."""
        return await _one(backend("nrms"), body)

    @routes.post("/describe")
    async def describe(body: DescribeRequest) -> DescribeResponse:
        """Write descriptions of a product."""
        return await _one(backend("kobe"), body)

    @routes.post("/recommend/batch")
    async def recommend_many(body: RecommendBatch, request: Request) -> RecommendResults:
        """Recommend to several readers."""
        return RecommendResults(results=await _many(backend("nrms"), body.requests, request.scope["request_id"]))

    @routes.post("/describe/batch")
    async def describe_many(body: DescribeBatch, request: Request) -> DescribeResults:
        """Describe several products."""
        return DescribeResults(results=await _many(backend("kobe"), body.requests, request.scope["request_id"]))

    return routes


async def _one(backend: Backend, request: Any) -> Any:
    (answer,) = await backend.answer([request])
    if isinstance(answer, Exception):
        raise answer
    return answer


async def _many(backend: Backend, requests: Sequence[Any], request_id: str) -> list[Any]:
    """Answers a batch in order, with problem details in place of each request that was invalid or failed."""
    valid = [each for each in requests if not isinstance(each, Exception)]
    answers = iter(await backend.answer(valid) if valid else [])
    results = [each if isinstance(each, Exception) else next(answers) for each in requests]
    return [problem_of(each, request_id) if isinstance(each, Exception) else each for each in results]
