"""`/console/live/visits`: single visits, and the requests that were refused."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from penchant.console.access import Admin
from penchant.console.replies import page
from penchant.domain.visits import VisitQuery
from penchant.operations import visits
from penchant.serving.refusals import recent_refusals

router = APIRouter(prefix="/live")


@router.get("/visits")
def show_visits(request: Request, admin: Admin, query: Annotated[VisitQuery, Query()]) -> Response:
    return page(request, "live/visits.html", visits=visits.find(admin, query), query=query)


@router.get("/refusals")
async def show_refusals(request: Request, _: Admin) -> Response:
    return page(request, "live/refusals.html", refusals=await recent_refusals(request.app.state.engine.hot))
