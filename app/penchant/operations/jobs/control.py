"""Starting, following, cancelling and scheduling trainings. `worker` runs them."""

from pydantic import BaseModel, ValidationError
from sqlalchemy import Connection

from penchant.domain.errors import Conflict
from penchant.domain.imports import IMPORTS, PERSONAL_IMPORTS
from penchant.domain.jobs import UPLOAD_PREFIX, Job, JobRequest, Schedule, Scheduled, Source, State
from penchant.domain.kinds import KINDS
from penchant.domain.sources import JOURNAL, data_file_fields
from penchant.domain.validation import first_complaint
from penchant.operations.installation import Installation
from penchant.operations.jobs import inputs, uploads
from penchant.storage import jobs, models, revisions
from penchant.training.kinds import TRAINERS
from penchant_models.errors import BadInput

MAX_UNFINISHED = 100
MAX_SCHEDULES = 100


def start(installation: Installation, request: JobRequest) -> Job:
    """Refuses at once what is wrong with the request. What is wrong with the data shows as a failed job."""
    check(installation, request)
    data = uploads.get(installation, request.data).title if request.data.startswith(UPLOAD_PREFIX) else request.data
    with installation.database.write() as connection:
        if jobs.count_unfinished(connection) >= MAX_UNFINISHED:
            raise Conflict(f"{MAX_UNFINISHED} jobs are waiting, which is the limit. Is a worker running?")
        job = jobs.get(connection, jobs.add(connection, request, installation.actor, installation.now()))
        installation.log(connection, "start job", f"{job.id}: {request.kind} from {data}")
    return _explained(installation, job)


def get(installation: Installation, job_id: int) -> Job:
    with installation.database.read() as connection:
        return _explained(installation, jobs.get(connection, job_id))


def latest(
    installation: Installation, limit: int = 50, before: int | None = None, state: State | None = None
) -> list[Job]:
    """Lists jobs, newest first. `before` is the last id of the page before."""
    with installation.database.read() as connection:
        return [_explained(installation, job) for job in jobs.latest(connection, limit, before, state)]


def cancel(installation: Installation, job_id: int) -> Job:
    """Once this returns, the job can store no version, even though its process may take a second to end."""
    with installation.database.write() as connection:
        jobs.get(connection, job_id)
        if jobs.cancel(connection, job_id, installation.now(), f"Cancelled by {installation.actor}."):
            installation.log(connection, "cancel job", str(job_id))
        job = jobs.get(connection, job_id)
    if job.state != "cancelled":
        raise Conflict(f"Job {job_id} has already {job.state if job.finished else 'stored its version'}.")
    return job


def schedules(installation: Installation) -> list[Scheduled]:
    with installation.database.read() as connection:
        return jobs.every_schedule(connection)


def schedule(installation: Installation, name: str, plan: Schedule) -> Scheduled:
    """Adds the schedule, or replaces the one of that name."""
    if any(source.data.startswith(UPLOAD_PREFIX) for source in check(installation, plan.job).values()):
        raise BadInput("Uploads expire, so a schedule must read a source or the journal.", "data")
    next_at = plan.next_after(installation.now())
    with installation.database.write() as connection:
        _expect_schedule(installation, connection, name)
        jobs.put_schedule(connection, name, plan, next_at)
        saved = {each.name: each for each in jobs.every_schedule(connection)}
        if len(saved) > MAX_SCHEDULES:
            raise Conflict(f"There are {MAX_SCHEDULES} schedules, which is the limit.")
        installation.log(connection, "schedule", name)
    return saved[name]


def unschedule(installation: Installation, name: str) -> None:
    with installation.database.write() as connection:
        _expect_schedule(installation, connection, name)
        jobs.delete_schedule(connection, name)
        installation.log(connection, "unschedule", name)


def _expect_schedule(installation: Installation, connection: Connection, name: str) -> None:
    revisions.bump(connection, "site")  # so that other writers wait
    old = next((each.plan for each in jobs.every_schedule(connection) if each.name == name), None)
    if old and old.job.kind in PERSONAL_IMPORTS:
        installation.require_admin()
    installation.expect(f"the schedule {name}", old)


def check(installation: Installation, request: JobRequest) -> dict[str, Source]:
    """What the job reads: under "data", and under each option that names a second file."""
    if request.kind in PERSONAL_IMPORTS:
        installation.require_admin()
    options = _options(request)
    sources = {"data": inputs.find(installation, request.data)}
    if request.kind in IMPORTS and request.data == JOURNAL:
        raise BadInput("An import reads an upload or a source, not the journal.", "data")
    inputs.reading_of(sources["data"], request.reading)
    if kind := KINDS.get(request.kind):
        model = kind.model_name(request.name, lambda option: getattr(options, option))
        with installation.database.read() as connection:
            models.check_name(connection, model, kind.name)
    for name in data_file_fields(type(options)):
        if (data := getattr(options, name)) is not None:
            sources[name] = inputs.find(installation, data, f"options.{name}")
            if sources[name].model_fields_set != {"data"} or "://" in sources[name].data:
                raise BadInput(f"options.{name} takes only a source that is a plain file.", f"options.{name}")
    return sources


def options_of(kind: str) -> type[BaseModel]:
    return IMPORTS[kind].options if kind in IMPORTS else TRAINERS[kind].options


def _options(request: JobRequest) -> BaseModel:
    try:
        return options_of(request.kind).model_validate(request.options)
    except ValidationError as error:
        field, fault = first_complaint(error, "options")
        raise BadInput(f"{field}: {fault}.", field) from None


def _explained(installation: Installation, job: Job) -> Job:
    if job.message and not _may_see_rows(installation, job):
        return job.model_copy(update={"message": _without_cells(job, job.message)})
    if job.state != "queued" or job.message:
        return job
    who = "the server" if installation.settings.server_runs_jobs else "a `penchant worker`"
    return job.model_copy(update={"message": f"Waiting for {who} to take it up."})


def _may_see_rows(installation: Installation, job: Job) -> bool:
    if installation.role != "editor":
        return installation.role == "admin"
    # An admin's upload that has since been deleted is no longer known to be theirs.
    usable = {JOURNAL, *inputs.source_names(installation), *(upload.id for upload in uploads.every(installation))}
    return job.request.kind not in PERSONAL_IMPORTS and job.request.data in usable


def _without_cells(job: Job, message: str) -> str:
    """A refusal of the data, and the notes on reading it, may quote a person's row. A summary never does."""
    if job.version or job.state in ("succeeded", "cancelled"):
        return message.partition("\n")[0]
    return "The reason may quote the data, so only those who may start this job are shown it."
