"""Turns every failure into RFC 9457 problem details."""

import json
from http import HTTPStatus

from fastapi import Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from modeling.errors import ChatServerError
from serve.errors import ConflictError, DatabaseError, NotFoundError, RegistryError, RequestError, UnavailableError
from serve.runtime.logs import fields, logger
from serve.schemas import explain

PROBLEM_JSON = "application/problem+json"
RETRY_AFTER_S = 1

_STATUSES = {
    RequestError: 422,
    NotFoundError: 404,
    ConflictError: 409,
    UnavailableError: 503,
    DatabaseError: 503,
    RegistryError: 503,
    ChatServerError: 503,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": str(RETRY_AFTER_S)}}

EXPECTED = (HTTPException, RequestValidationError, *_STATUSES)


class Problem(BaseModel):
    """RFC 9457."""

    type: str
    title: str
    status: int
    detail: str


def problem_of(error: Exception, request_id: str) -> Problem:
    """Returns the problem details of an error. An error that is not expected is a bug, and is logged."""
    if isinstance(error, HTTPException):
        status, detail = error.status_code, error.detail
    elif isinstance(error, RequestValidationError):
        status, detail = 422, explain(error.errors())
    elif type(error) in _STATUSES:
        status, detail = _STATUSES[type(error)], str(error)
    else:
        logger.error("bug", exc_info=error, extra=fields(request_id=request_id))
        status, detail = 500, f"This is a bug in copydesk. The server's log has it under the request id {request_id}."
    return Problem(type="about:blank", title=HTTPStatus(status).phrase, status=status, detail=detail)


def response_to(error: Exception, request_id: str) -> Response:
    problem = problem_of(error, request_id)
    headers = _HEADERS.get(problem.status) or getattr(error, "headers", None)
    return Response(json.dumps(vars(problem)), status_code=problem.status, headers=headers, media_type=PROBLEM_JSON)
