"""`penchant jobs`"""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated

import typer
from pydantic import BaseModel

from penchant.cli.command import command
from penchant.cli.output import Answer
from penchant.domain.imports import IMPORTS
from penchant.domain.jobs import Job, JobRequest, Schedule, Timing
from penchant.domain.kinds import KINDS
from penchant.domain.names import checked_name
from penchant.domain.reading import ReadOptions
from penchant.operations.installation import Installation
from penchant.operations.jobs import column_preview, control, inputs, uploads
from penchant.operations.jobs.upkeep import tend
from penchant.operations.jobs.worker import Worker
from penchant.operations.training import Publishing
from penchant_models.config import Strict
from penchant_models.summary import Facts, Grid, Note

app = typer.Typer()
starting = typer.Typer(no_args_is_help=True, help="Queue a training or an import, with the options of its command.")
scheduling = typer.Typer(no_args_is_help=True, help="Run a job again and again, at the times of a cron expression.")
app.add_typer(starting, name="start")
app.add_typer(scheduling, name="schedule")

JobId = Annotated[int, typer.Argument(metavar="ID", help="The job's number.")]
JobData = Annotated[str, typer.Argument(metavar="DATA", help="An upload's id, a source's name, or `journal`.")]
ScheduleName = Annotated[str, typer.Argument(metavar="SCHEDULE", help="The schedule's name.")]
Follow = Annotated[bool, typer.Option("--follow", help="Show the job's progress until it ends.")]
LOOK_SECONDS = 0.2


@command(app)
def upload(
    installation: Installation, path: Annotated[Path, typer.Argument(metavar="FILE", help="A table in any format.")]
) -> Answer:
    """Store a file where every worker can read it."""
    with path.open("rb") as file:
        saved = uploads.save(installation, path.name, file)
    return Answer(
        saved, [Note(f"Kept {saved.filename} until {saved.expires_at:%Y-%m-%d} as:", "quiet"), Note(saved.id)]
    )


@command(app, "data")
def list_data(installation: Installation) -> Answer:
    """List the sources and uploads that a job can read."""
    names, kept = inputs.source_names(installation), uploads.every(installation)
    rows = [[name, "a source", "", ""] for name in names]
    rows += [[each.id, each.filename, f"{each.size_bytes:,}", f"{each.expires_at:%Y-%m-%d %H:%M}"] for each in kept]
    grid = Grid("", ["DATA", "What", "Bytes", "Expires (UTC)"], rows)
    return Answer({"sources": names, "uploads": kept}, [grid if rows else Note("There are no sources or uploads.")])


@command(app)
def columns(installation: Installation, data: JobData, reading: ReadOptions) -> Answer:
    """Show the columns of an upload or a source, with their types and commonest values."""
    seen = column_preview.columns(installation, data, reading)
    rows = [[c.name, c.type, f"{c.distinct:,}", f"{c.missing:,}", ", ".join(c.samples)] for c in seen.columns]
    title = f"{'All' if seen.whole else 'The first'} {seen.rows:,} rows"
    grid = Grid(title, ["Column", "Type", "Distinct", "Missing", "Commonest"], rows)
    return Answer(seen, [*(Note(note, "quiet") for note in seen.notes), grid])


@command(app, "list")
def list_jobs(
    installation: Installation, limit: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="How many.")] = 20
) -> Answer:
    """List the latest jobs."""
    found = control.latest(installation, limit)
    rows = [
        [
            str(job.id),
            job.request.kind,
            job.request.data,
            job.state,
            f"{job.created_at:%Y-%m-%d %H:%M}",
            _latest(job).partition("\n")[0],
        ]
        for job in found
    ]
    grid = Grid("", ["Id", "Kind", "Data", "State", "Created (UTC)", "Latest"], rows)
    return Answer(found, [grid if rows else Note("There are no jobs yet. Start one with `penchant jobs start`.")])


@command(app)
def show(installation: Installation, job_id: JobId, follow: Follow = False) -> Answer:
    """Show how a job stands."""
    return _followed(installation, job_id) if follow else _shown(control.get(installation, job_id))


@command(app)
def cancel(installation: Installation, job_id: JobId) -> Answer:
    """Stop a job. What was live stays live."""
    return _shown(control.cancel(installation, job_id))


@command(app)
def schedules(installation: Installation) -> Answer:
    """List the schedules, and when each runs next."""
    found = control.schedules(installation)
    rows = [[s.name, s.job.kind, s.job.data, f"{s.cron} {s.timezone}", f"{s.next_at:%Y-%m-%d %H:%M}"] for s in found]
    grid = Grid("", ["Name", "Kind", "Data", "When", "Next (UTC)"], rows)
    return Answer(found, [grid if rows else Note("There are no schedules. Add one with `penchant jobs schedule`.")])


@command(app)
def unschedule(installation: Installation, name: ScheduleName) -> Answer:
    """Delete a schedule. A job that it has already started carries on."""
    control.unschedule(installation, name)
    return Answer({"deleted": name}, [Note(f"Deleted the schedule {name}.")])


def _add_commands(kind: str, purpose: str, publishing_options: type[BaseModel]) -> None:
    """Adds `start KIND` and `schedule KIND`, with the options of that kind of job."""

    def start(
        installation: Installation,
        data: JobData,
        options: BaseModel,
        publishing: BaseModel,
        reading: ReadOptions,
        follow: Follow = False,
    ) -> Answer:
        job = control.start(installation, _request(kind, data, options, publishing, reading))
        return _followed(installation, job.id) if follow else _shown(job)

    def schedule(
        installation: Installation,
        schedule: ScheduleName,
        data: JobData,
        timing: Timing,
        options: BaseModel,
        publishing: BaseModel,
        reading: ReadOptions,
    ) -> Answer:
        request = _request(kind, data, options, publishing, reading)
        saved = control.schedule(installation, checked_name(schedule), Schedule(job=request, **timing.model_dump()))
        return Answer(saved, [Note(f"{saved.name} runs next on {saved.next_at:%Y-%m-%d at %H:%M} UTC.")])

    functions: dict[typer.Typer, Callable[..., Answer]] = {starting: start, scheduling: schedule}
    for group, function in functions.items():
        function.__annotations__.update(options=control.options_of(kind), publishing=publishing_options)
        function.__doc__ = purpose
        command(group, kind)(function)


for _kind in KINDS.values():
    _add_commands(_kind.name, _kind.purpose, Publishing)
for _name, _import in IMPORTS.items():
    _add_commands(_name, f"{_import.title}.", Strict)  # an import publishes no model, and `Strict` has no fields


def _request(kind: str, data: str, options: BaseModel, publishing: BaseModel, reading: ReadOptions) -> JobRequest:
    given = options.model_dump(mode="json", exclude_unset=True)
    return JobRequest(kind=kind, data=data, options=given, reading=reading, **dict(publishing))


def _followed(installation: Installation, job_id: int) -> Answer:
    """Where a server would run the job, none may be up. So this command runs it, unless another has it first."""
    worker, said = Worker(installation), None
    with ThreadPoolExecutor(1) as thread:
        running = None
        try:
            while not (job := control.get(installation, job_id)).finished:
                if installation.settings.server_runs_jobs and (running is None or running.done()):
                    running = thread.submit(worker.run_job, job_id) if job_id in tend(installation) else None
                elif (latest := _latest(job)) != said:
                    installation.progress((said := latest).rstrip("."))
                time.sleep(LOOK_SECONDS)
        finally:
            worker.stop()
    return _shown(job, 0 if job.state == "succeeded" else 3 if job.version else 2)


def _latest(job: Job) -> str:
    return job.message or (job.steps[-1] if job.steps else "Starting")


def _shown(job: Job, status: int = 0) -> Answer:
    facts = {
        "State": job.state,
        "Import" if job.request.kind in IMPORTS else "Training": f"{job.request.kind} from {job.request.data}",
        "Started by": job.actor,
    }
    if job.started_at and job.finished_at:
        facts["Took"] = f"{(job.finished_at - job.started_at).total_seconds():,.1f} s"
    if job.attempts > 1:
        facts["Attempts"] = str(job.attempts)
    return Answer(job, [Facts(f"Job {job.id}", facts), Note(_latest(job))], status)
