"""The console, assembled."""

from collections.abc import Callable

import orjson
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.datastructures import State
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from penchant.console.access import Guard, SecurityHeaders
from penchant.console.desk.router import router as desk
from penchant.console.pages import audience_builder, audiences, models, searches, sign_in, static
from penchant.console.replies import from_script, page
from penchant_models.errors import PenchantError

ROUTERS = [
    static.router,
    sign_in.router,
    models.router,
    searches.router,
    audience_builder.router,
    audiences.router,
    desk,
]


def create_console(state: State, problem_response: Callable[[Exception], Response]) -> ASGIApp:
    def refuse(request: Request, error: Exception) -> Response:
        """The page's script shows a problem document beside the form that caused it. A person gets a page."""
        problem = problem_response(error)
        if from_script(request):
            return problem
        return page(request, "problem.html", problem.status_code, problem=orjson.loads(problem.body))

    console = FastAPI(openapi_url=None)
    console.state = state
    console.add_middleware(Guard, refuse=refuse)
    for kind in (PenchantError, ValidationError, RequestValidationError, HTTPException, Exception):
        console.add_exception_handler(kind, refuse)
    for router in ROUTERS:
        console.include_router(router)
    return SecurityHeaders(console)
