"""The console, assembled."""

from collections.abc import Callable

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import ValidationError
from starlette.datastructures import State
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from penchant.console.access import Guard, SecurityHeaders
from penchant.console.forms.refusals import refusal
from penchant.console.pages import (
    audience_builder,
    audiences,
    catalogue,
    connections,
    customers,
    experiment_designs,
    experiments,
    health,
    jobs,
    keys,
    models,
    overview,
    placements,
    playground,
    schedules,
    searches,
    sign_in,
    start,
    static,
    suggestions,
    traffic,
    visits,
    webhooks,
)
from penchant.console.rendering import as_setting
from penchant.console.replies import from_script, page
from penchant.domain.errors import Problem
from penchant.operations import pool
from penchant.operations.warm_up import warm_up
from penchant_models.errors import PenchantError, Spelling

PAGES = (
    static, sign_in, start, models, searches, audience_builder, audiences, placements, experiment_designs, experiments,
    traffic, visits, health, playground, jobs, keys, suggestions, overview, catalogue, customers, connections, webhooks,
    schedules,
)  # fmt: skip


def _prepare_pool(request: Request) -> None:
    """Whoever has opened a page will soon ask something that needs it."""
    if hasattr(request.state, "admin") and not from_script(request):
        pool.prepare(warm_up, request.app.state.installation)


def create_console(state: State, problem_of: Callable[[Exception, Spelling], Problem]) -> ASGIApp:
    def refuse(request: Request, error: Exception) -> Response:
        """The page's script shows a problem document beside the form that caused it. A person gets a page."""
        if isinstance(error, ValidationError | RequestValidationError):
            error = refusal(error.errors()[0])
        problem = problem_of(error, as_setting)
        if from_script(request):
            return JSONResponse(problem.model_dump(exclude_none=True), problem.status)
        return page(request, "problem.html", problem.status, problem=problem)

    console = FastAPI(openapi_url=None, dependencies=[Depends(_prepare_pool)])
    console.state = state
    console.add_middleware(Guard, refuse=refuse)
    for kind in (PenchantError, ValidationError, RequestValidationError, HTTPException, Exception):
        console.add_exception_handler(kind, refuse)
    for pages in PAGES:
        console.include_router(pages.router)
    return SecurityHeaders(console)
