"""Every refusal as an RFC 9457 problem document. This is the one place where errors meet HTTP."""

from collections.abc import Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.exceptions import HTTPException

from penchant.domain.errors import (
    Conflict,
    Forbidden,
    NotFound,
    Problem,
    RateLimited,
    Stale,
    TooLarge,
    Unauthorized,
    Unavailable,
)
from penchant.domain.validation import complaint, field_path
from penchant.serving.rates import seconds_to_next_window
from penchant_models.errors import PenchantError, Spelling, as_field, worded

MEDIA_TYPE = "application/problem+json"
_STATUSES: dict[type[Exception], int] = {
    Unauthorized: 401,
    Forbidden: 403,
    NotFound: 404,
    Conflict: 409,
    Stale: 412,
    TooLarge: 413,
    RateLimited: 429,
    Unavailable: 503,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"description": meaning, "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}}
    for status, meaning in {"503": "A store is down: try again", "default": "Refused"}.items()
}


def problem_of(error: Exception, spell: Spelling = as_field) -> Problem:
    """Only a refusal is put into words: the text of a fault could hold anything."""
    if isinstance(error, ValidationError | RequestValidationError):
        first = error.errors()[0]
        located = isinstance(error, RequestValidationError)  # FastAPI begins with where it looked, such as "body"
        field = "" if first["type"] == "json_invalid" else field_path(first["loc"][located:])
        return _problem(422, worded(f"{field or 'The body'}: {complaint(first)}.", spell), field)
    if isinstance(error, HTTPException):
        allowed = (error.headers or {}).get("Allow")
        return _problem(error.status_code, f"This path takes {allowed}." if allowed else error.detail)
    if not isinstance(error, PenchantError):
        return _problem(500, "Something went wrong in the server. Its log says where.")
    remedy = [option.assignment for option in error.remedy]
    return _problem(_STATUSES.get(type(error), 422), worded(error.message, spell), error.field, remedy)


def problem_response(error: Exception) -> Response:
    """An ASGI response for any error."""
    problem = problem_of(error)
    headers = error.headers if isinstance(error, HTTPException) else None
    if isinstance(error, RateLimited):
        headers = {"Retry-After": str(seconds_to_next_window())}
    body = problem.model_dump_json(exclude_none=True)
    return Response(body, problem.status, headers or _HEADERS.get(problem.status), MEDIA_TYPE)


def handle_problems(app: FastAPI) -> None:
    async def handle(_: Request, error: Exception) -> Response:
        return problem_response(error)

    for kind in (PenchantError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, handle)


def _problem(status: int, detail: str, field: str | None = None, remedy: Sequence[str] = ()) -> Problem:
    return Problem(
        title=HTTPStatus(status).phrase,
        status=status,
        detail=_text(detail),
        field=_text(field) if field else None,
        remedy=list(map(_text, remedy)) or None,
    )


def _text(quoted: str) -> str:
    """What a caller sent may be very long, or hold half of a surrogate pair."""
    return quoted[:2000].encode(errors="replace").decode()
