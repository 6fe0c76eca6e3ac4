"""`/console/overview`: the first page of a running installation."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from penchant.console.access import Admin
from penchant.console.rendering import url
from penchant.console.replies import page
from penchant.console.rights import may
from penchant.operations import attention, earnings, models, site
from penchant.operations.pool import apart
from penchant.operations.results import Question, results
from penchant.serving.refusals import recent_refusals
from penchant.storage.batching import in_thread
from penchant_models.errors import PenchantError

router = APIRouter()


@router.get("/")
def home(admin: Admin) -> Response:
    is_empty = not (models.versions(admin) or site.current(admin).placements)
    return RedirectResponse(url("start" if is_empty and may(url("start")) else "overview"))


@router.get("/overview")
async def show_overview(request: Request, admin: Admin) -> Response:
    try:
        refusals = await recent_refusals(request.app.state.engine.hot)
    except PenchantError:  # the page matters most while a store is down
        refusals = None
    troubles = await in_thread(attention.troubles, admin)
    return page(request, "overview/overview.html", troubles=troubles, refusals=refusals)


@router.get("/overview/tests")
def show_tests(request: Request, admin: Admin) -> Response:
    return page(request, "overview/tests.html", standings=apart(attention.standings, admin))


@router.get("/overview/earnings")
def show_earnings(request: Request, admin: Admin) -> Response:
    rows = results(admin, Question(by="placement", days=earnings.DAYS))
    credited = {row.placement: row for row in rows if row.placement}
    context = {"earnings": apart(earnings.earnings, admin), "credited": credited, "rows": rows, "days": earnings.DAYS}
    return page(request, "overview/earnings.html", has_models=bool(models.versions(admin)), **context)
