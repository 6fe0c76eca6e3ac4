"""`/console/schedules`: making and editing a schedule. Jobs lists them."""

from functools import cache
from typing import Annotated
from zoneinfo import available_timezones

from fastapi import APIRouter, Query, Request, Response

from penchant.console.access import Admin, PathName
from penchant.console.forms.fields import Fields, Sent, checked
from penchant.console.forms.schedules import KEPT, WEEKDAYS, Times, cron_of, job_of, tasks
from penchant.console.forms.training import uses
from penchant.console.rendering import url
from penchant.console.replies import done, page
from penchant.domain.errors import NotFound
from penchant.domain.jobs import JobRequest, Schedule, Scheduled
from penchant.domain.names import checked_name
from penchant.domain.sources import JOURNAL
from penchant.operations.installation import Installation
from penchant.operations.jobs import control, inputs

router = APIRouter(prefix="/schedules")
JobId = Annotated[int | None, Query(ge=1, lt=2**31)]


@router.get("/new")
def new_schedule(request: Request, admin: Admin, job: JobId = None) -> Response:
    """With `job`, the schedule repeats that job with all its settings."""
    kept = control.get(admin, job).request if job else None
    return _form(request, admin, None, kept, url("schedules", "new", job=job))


@router.post("/new")
def create_schedule(admin: Admin, form: Sent, job: JobId = None) -> Response:
    kept = control.get(admin, job).request if job else None
    return _save(admin.expecting(None), checked_name(form.one("name") or ""), form, kept)


@router.get("/{name}/edit")
def edit_schedule(request: Request, admin: Admin, name: PathName) -> Response:
    schedule = _schedule(admin, name)
    return _form(request, admin, schedule, schedule.job, url("schedules", name, "edit"))


@router.post("/{name}/edit")
def save_schedule(admin: Admin, name: PathName, form: Sent) -> Response:
    return _save(admin, name, form, _schedule(admin, name).job)


def _form(
    request: Request, admin: Installation, schedule: Scheduled | None, kept: JobRequest | None, action: str
) -> Response:
    sources = {name: f"The source {name}" for name in inputs.source_names(admin)}
    choices = tasks(admin, has_sources=bool(sources))
    if kept:
        choices = {KEPT: f"{uses()[kept.kind].title}{f' ({kept.name})' if kept.name else ''}, as it is set"} | choices
    return page(
        request,
        "jobs/schedule.html",
        schedule=schedule,
        kept=kept,
        action=action,
        tasks=choices,
        data={JOURNAL: "The journal and imported orders"} | sources,
        times=Times.of(schedule.cron) if schedule else Times(),
        weekdays=WEEKDAYS,
        zones=_zones(),
    )


def _save(admin: Installation, name: str, form: Fields, kept: JobRequest | None) -> Response:
    plan = checked(Schedule, {"cron": cron_of(form), **form.given("timezone"), "job": job_of(admin, form, kept)})
    saved = control.schedule(admin, name, plan)
    first = saved.next_after(admin.now())
    return done(url("jobs"), f"Saved {name}. It next runs on {first:%A %d %B at %H:%M}, {saved.timezone} time.")


def _schedule(admin: Installation, name: str) -> Scheduled:
    every = {schedule.name: schedule for schedule in control.schedules(admin)}
    if name not in every:
        raise NotFound.among("schedule", name, every)
    return every[name]


@cache
def _zones() -> list[str]:
    return sorted(available_timezones())
