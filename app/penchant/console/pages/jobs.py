"""`/console/jobs`"""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response

from penchant.console.access import Admin, PathName
from penchant.console.forms.schedules import Times
from penchant.console.forms.training import uses
from penchant.console.pages.start import file_names
from penchant.console.rendering import url
from penchant.console.replies import done, from_script, page
from penchant.domain.imports import IMPORTS
from penchant.domain.versions import Version
from penchant.operations import models
from penchant.operations.installation import Installation
from penchant.operations.jobs import control

router = APIRouter(prefix="/jobs")
JobId = Annotated[int, Path(ge=1, lt=2**31)]
PAGE = 50


@router.get("")
def list_jobs(request: Request, admin: Admin, before: Annotated[int | None, Query(ge=1, lt=2**31)] = None) -> Response:
    found = control.latest(admin, PAGE + 1, before)
    context = {
        "stored": _stored(admin),
        "jobs": found[:PAGE],
        "more": len(found) > PAGE,
        "schedules": control.schedules(admin),
    }
    return page(request, "jobs/list.html", when=Times.of, files=file_names(admin), goals=uses(), **context)


@router.get("/{job_id}")
def show_job(request: Request, admin: Admin, job_id: JobId) -> Response:
    """The page asks for itself again and again, and gets its steps, until the job has ended."""
    job = control.get(admin, job_id)
    if not from_script(request):
        context = {"imports": IMPORTS, "files": file_names(admin), "goals": uses(), "stored": _stored(admin)}
        return page(request, "jobs/job.html", job=job, **context)
    return done(url("jobs", job_id)) if job.finished else page(request, "jobs/progress.html", job=job)


@router.post("/{job_id}/cancel")
def cancel_job(admin: Admin, job_id: JobId) -> Response:
    control.cancel(admin, job_id)
    return done(url("jobs", job_id))


@router.post("/schedules/{name}/delete")
def delete_schedule(admin: Admin, name: PathName) -> Response:
    control.unschedule(admin, name)
    return done(url("jobs"), f"The schedule {name} is deleted.")


def _stored(admin: Installation) -> dict[int, Version]:
    """Each version as it stands now, by id. A job holds its own as it stood then."""
    return {version.id: version for version in models.versions(admin)}
