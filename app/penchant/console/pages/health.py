"""`/console/live`: drift, the audit of groups, and the log of changes."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from penchant.console.access import Admin, PathName
from penchant.console.figures import live as plots
from penchant.console.rendering import url
from penchant.console.replies import done, page
from penchant.domain.audit import LogQuery
from penchant.domain.errors import NotFound
from penchant.operations import audit, drift
from penchant.operations.installation import Installation
from penchant.operations.pool import apart
from penchant_models.errors import BadInput

router = APIRouter(prefix="/live")


@router.get("/drift")
def show_drift(request: Request, admin: Admin, model: str | None = None) -> Response:
    reports = {report.model: drift.titled(admin, report) for report in drift.latest(admin)}
    names = _live_models(admin, model)
    drifted = [name for name in names if name in reports and reports[name].alarms]
    chosen = model or next(iter(drifted or names), None)
    return page(request, "live/drift.html", names=names, drifted=drifted, model=chosen, reports=reports, plots=plots)


@router.get("/drift/{model}")
def check_drift(request: Request, admin: Admin, model: PathName) -> Response:
    return page(request, "live/shifts.html", drift=drift.titled(admin, apart(drift.check, admin, model)), plots=plots)


@router.post("/drift/{model}")
def check_and_keep_drift(admin: Admin, model: PathName) -> Response:
    """Does now what servers do from time to time, so that every page then shows this check."""
    apart(drift.watch, admin, [model])
    return done(url("live", "drift", model=model), f"Checked {model}.")


@router.get("/audit")
def show_audit(request: Request, admin: Admin, model: str | None = None) -> Response:
    names = _live_models(admin, model)
    return page(request, "live/audit.html", names=names, model=model or next(iter(names), None))


@router.get("/audit/{model}")
def audit_groups(request: Request, admin: Admin, model: PathName) -> Response:
    try:
        blocks = list(audit.summarise(apart(audit.groups, admin, model)))
    except BadInput:
        blocks = []
    return page(request, "live/groups.html", blocks=blocks, model=model)


@router.get("/changes")
def show_changes(request: Request, admin: Admin, query: Annotated[LogQuery, Query()]) -> Response:
    return page(request, "live/changes.html", entries=audit.log(admin, query), query=query)


def _live_models(admin: Installation, asked: str | None) -> list[str]:
    names = sorted(version.name for version in drift.live_models(admin))
    if asked and asked not in names:
        raise NotFound.among("live propensity model", asked, names)
    return names
