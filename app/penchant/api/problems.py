"""Every refusal as an RFC 9457 problem document. This is the one place where errors meet HTTP."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException

from penchant.domain.errors import Conflict, Forbidden, NotFound, RateLimited, TooLarge, Unauthorized, Unavailable
from penchant.domain.validation import complaint, field_path
from penchant.serving.rates import seconds_to_next_window
from penchant_models.errors import PenchantError

MEDIA_TYPE = "application/problem+json"
_STATUSES: dict[type[Exception], int] = {
    Unauthorized: 401,
    Forbidden: 403,
    NotFound: 404,
    Conflict: 409,
    TooLarge: 413,
    Unavailable: 503,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    field: str | None = None


RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"description": meaning, "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}}
    for status, meaning in {"4XX": "Refused", "503": "A store is down: try again"}.items()
}


def problem_response(error: Exception) -> Response:
    """An ASGI response for any error. Only a refusal is put into words: the text of a fault could hold anything."""
    if isinstance(error, ValidationError | RequestValidationError):
        return _invalid(error.errors(), located=isinstance(error, RequestValidationError))
    if isinstance(error, HTTPException):
        allowed = (error.headers or {}).get("Allow")
        detail = f"This path takes {allowed}." if allowed else error.detail
        return _response(error.status_code, detail, headers=error.headers)
    if isinstance(error, RateLimited):
        return _response(429, str(error), headers={"Retry-After": str(seconds_to_next_window())})
    if not isinstance(error, PenchantError):
        return _response(500, "Something went wrong in the server. Its log says where.")
    return _response(_STATUSES.get(type(error), 422), str(error), error.field)


def handle_problems(app: FastAPI) -> None:
    async def handle(_: Request, error: Exception) -> Response:
        return problem_response(error)

    for kind in (PenchantError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, handle)


def _invalid(problems: Sequence[Any], *, located: bool) -> Response:
    """FastAPI begins a location with where it looked, such as "body"."""
    problem = problems[0]
    field = "" if problem["type"] == "json_invalid" else field_path(problem["loc"][located:])
    return _response(422, f"{field or 'The body'}: {complaint(problem)}.", field or None)


def _response(status: int, detail: str, field: str | None = None, headers: Mapping[str, str] | None = None) -> Response:
    problem = Problem(
        title=HTTPStatus(status).phrase, status=status, detail=_text(detail), field=field and _text(field)
    )
    return Response(problem.model_dump_json(exclude_none=True), status, headers or _HEADERS.get(status), MEDIA_TYPE)


def _text(quoted: str) -> str:
    """What a caller sent may be very long, or hold half of a surrogate pair."""
    return quoted[:2000].encode(errors="replace").decode()
