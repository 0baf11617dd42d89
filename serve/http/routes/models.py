"""The routes that ask a model, singly or in batches."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field, ValidationError, WrapValidator

from modeling.bundle import Kind
from serve.errors import RequestError, TooEarlyError, UnavailableError
from serve.http.problems import Problem, problem_of
from serve.runtime.backends import Backend
from serve.schemas import DescribeRequest, DescribeResponse, RecommendRequest, RecommendResponse, RequestBody, explain

MAX_ANSWER_BYTES = 16 * 2**20

_WEIGHT_AT_ONCE = 64
_LONGEST_PAUSE_S = 0.5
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
    async def recommend(body: RecommendRequest, request: Request) -> RecommendResponse:
        """Rank the given candidates, or the whole catalogue without what was read."""
        public = request.scope.get("public")
        return await _one(backend("nrms"), public.recommendation(body) if public else body)

    @routes.post("/describe")
    async def describe(body: DescribeRequest) -> DescribeResponse:
        """Write descriptions of a product."""
        return await _one(backend("kobe"), body)

    @routes.post("/recommend/batch")
    async def recommend_many(body: RecommendBatch, request: Request) -> RecommendResults:
        """Recommend to several readers."""
        answers = await _in_parts(backend("nrms"), _valid(body.requests))
        return RecommendResults(results=_results(body.requests, answers, request.scope["request_id"]))

    @routes.post("/describe/batch")
    async def describe_many(body: DescribeBatch, request: Request) -> DescribeResults:
        """Describe several products."""
        answers = await _answers(backend("kobe"), _valid(body.requests))
        return DescribeResults(results=_results(body.requests, answers, request.scope["request_id"]))

    return routes


async def _one(backend: Backend, request: Any) -> Any:
    (answer,) = await _answers(backend, [request])
    if isinstance(answer, Exception):
        raise answer
    return answer


async def _answers(backend: Backend, requests: Sequence[Any]) -> list[Any]:
    """Asks the model, and asks again for each request that came before the page that it follows was stored."""
    answers = await backend.answer(requests) if requests else []
    pause = 0.005
    while early := [at for at, answer in enumerate(answers) if isinstance(answer, TooEarlyError)]:
        await asyncio.sleep(pause := min(2 * pause, _LONGEST_PAUSE_S))
        for at, answer in zip(early, await backend.answer([requests[at] for at in early]), strict=True):
            answers[at] = answer
    return answers


async def _in_parts(backend: Backend, requests: Sequence[RecommendRequest]) -> list[Any]:
    """Answers a heavy batch a part at a time, so that others get their turns, until the answer is too large."""
    answers: list[Any] = []
    size = 0
    for part in _parts(requests):
        if size > MAX_ANSWER_BYTES:
            full = f"The batch's answer is already over {MAX_ANSWER_BYTES // 2**20} MiB. Send this request in another."
            answers += [RequestError(full)] * len(part)
            continue
        try:
            answered = await _answers(backend, part)
        except UnavailableError as error:
            if not answers:
                raise
            answered = [error] * len(part)
        answers += answered
        if len(answers) < len(requests):
            size += sum(len(each.model_dump_json()) for each in answered if isinstance(each, BaseModel))
    return answers


def _parts(requests: Sequence[RecommendRequest]) -> Iterator[list[RecommendRequest]]:
    part: list[RecommendRequest] = []
    weight = 0
    for request in requests:
        if part and weight + request.weight > _WEIGHT_AT_ONCE:
            yield part
            part, weight = [], 0
        part.append(request)
        weight += request.weight
    yield part


def _valid(requests: Sequence[Any]) -> list[Any]:
    return [each for each in requests if not isinstance(each, Exception)]


def _results(requests: Sequence[Any], answers: Sequence[Any], request_id: str) -> list[Any]:
    """Lists a batch's results in order, with problem details in place of each request that was invalid or failed."""
    in_turn = iter(answers)
    results = [each if isinstance(each, Exception) else next(in_turn) for each in requests]
    return [problem_of(each, request_id) if isinstance(each, Exception) else each for each in results]
