"""`/v1/admin/jobs`, and the uploads, sources and schedules that go with them."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, UploadFile
from pydantic import JsonValue

from penchant.api.admin.access import Admin, PathName
from penchant.domain.jobs import Job, JobRequest, Preview, Schedule, Scheduled, State, Upload
from penchant.domain.kinds import KINDS
from penchant.domain.reading import ReadOptions
from penchant.operations.jobs import column_preview, control, inputs, uploads
from penchant.operations.pool import apart
from penchant.training.kinds import TRAINERS

router = APIRouter(tags=["Jobs"])
JobId = Annotated[int, Path(ge=1)]


@router.post("/uploads", status_code=201)
def upload_file(admin: Admin, file: UploadFile) -> Upload:
    """Keeps a file for jobs to read, until it expires."""
    return uploads.save(admin, file.filename or "", file.file)


@router.get("/uploads")
def list_uploads(admin: Admin) -> list[Upload]:
    return uploads.every(admin)


@router.delete("/uploads/{upload_id}", status_code=204)
def delete_upload(admin: Admin, upload_id: PathName) -> None:
    uploads.delete(admin, upload_id)


@router.get("/sources")
def list_sources(admin: Admin) -> list[str]:
    """The names of the files and queries that the operator has configured."""
    return inputs.source_names(admin)


@router.get("/uploads/{data}/columns", name="show_upload_columns")
@router.get("/sources/{data}/columns", name="show_source_columns")
def show_columns(admin: Admin, data: PathName, reading: Annotated[ReadOptions, Query()]) -> Preview:
    """Each column's type and commonest values."""
    return apart(column_preview.columns, admin, data, reading)


@router.get("/jobs/kinds")
def list_kinds(admin: Admin) -> dict[str, JsonValue]:
    """For each kind of model, the JSON Schema of a job's `options`."""
    return {kind: TRAINERS[kind].options.model_json_schema() for kind in KINDS}


@router.post("/jobs", status_code=202)
def start_job(admin: Admin, request: JobRequest) -> Job:
    return control.start(admin, request)


@router.get("/jobs")
def list_jobs(
    admin: Admin,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
    before: Annotated[int | None, Query(ge=1, lt=2**31)] = None,
    state: State | None = None,
) -> list[Job]:
    """Lists jobs, newest first. For the next page, give the last id as `before`."""
    return control.latest(admin, limit, before, state)


@router.get("/jobs/{job_id}")
def show_job(admin: Admin, job_id: JobId) -> Job:
    return control.get(admin, job_id)


@router.post("/jobs/{job_id}/cancel")
def cancel_job(admin: Admin, job_id: JobId) -> Job:
    """Cancels a job. Once this has answered, the job will store nothing."""
    return control.cancel(admin, job_id)


@router.get("/schedules")
def list_schedules(admin: Admin) -> list[Scheduled]:
    return control.schedules(admin)


@router.put("/schedules/{name}")
def save_schedule(admin: Admin, name: PathName, schedule: Schedule) -> Scheduled:
    return control.schedule(admin, name, schedule)


@router.delete("/schedules/{name}", status_code=204)
def delete_schedule(admin: Admin, name: PathName) -> None:
    control.unschedule(admin, name)
