"""`/console/start`: from a file to a job that trains or imports, or to the analysis of a test."""

from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response, UploadFile

from penchant.console.access import Admin
from penchant.console.forms.fields import Fields, Sent, checked
from penchant.console.forms.training import ANALYSIS, OTHER_USES, controls, goals, options_of, shape_of, uses
from penchant.console.rendering import url
from penchant.console.replies import done, page
from penchant.domain.errors import NotFound
from penchant.domain.imports import PERSONAL_IMPORTS
from penchant.domain.jobs import UPLOAD_PREFIX, JobRequest
from penchant.domain.reading import ReadOptions
from penchant.operations.experiments.summary import of_analysis
from penchant.operations.installation import Installation
from penchant.operations.jobs import analysis, column_preview, control, inputs, uploads
from penchant.operations.pool import apart
from penchant_models.errors import BadInput
from penchant_models.experiments.config import AnalysisConfig

router = APIRouter(prefix="/start")
_READING = ("columns", "sheet", "header_row", "separator", "encoding", "decimal", "date_order")


def _kind(kind: str = "propensity") -> str:
    if kind not in uses():
        raise NotFound.among("kind", kind, uses())
    return kind


def _reading(request: Request) -> ReadOptions:
    asked = Fields(request.query_params.multi_items())
    return checked(ReadOptions, asked.given(*_READING) | {name: asked.many(name) for name in ("where", "missing")})


Kind = Annotated[str, Depends(_kind)]
Reading = Annotated[ReadOptions, Depends(_reading)]


@router.get("")
def show_start(request: Request, admin: Admin) -> Response:
    context = {"uploads": uploads.every(admin), "sources": inputs.source_names(admin), "goals": goals()}
    return page(request, "start/start.html", days=admin.settings.upload_days, others=OTHER_USES, **context)


@router.post("/files")
def upload_file(admin: Admin, file: UploadFile, kind: str | None = None) -> Response:
    return done(url("start", uploads.save(admin, file.filename or "", file.file).id, kind=kind))


@router.post("/{data}/delete")
def delete_file(admin: Admin, data: str) -> Response:
    uploads.delete(admin, data)
    return done(url("start"), "The file is deleted. Models trained on it stay.")


@router.get("/{data}")
def show_data(
    request: Request, admin: Admin, data: str, kind: Kind, reading: Reading, job: int | None = None
) -> Response:
    inputs.find(admin, data)
    title = uploads.get(admin, data).filename if data.startswith(UPLOAD_PREFIX) else data
    context = {"data": data, "kind": kind, "reading": reading.model_dump(exclude_defaults=True), "job": job}
    return page(
        request, "start/data.html", personal=PERSONAL_IMPORTS, title=title, goals=goals(), others=OTHER_USES, **context
    )


@router.get("/{data}/columns")
def show_columns(
    request: Request, admin: Admin, data: str, kind: Kind, reading: Reading, job: int | None = None
) -> Response:
    """Shows the data's columns and the training form. With `job`, the form is filled in as that job's was."""
    try:
        preview, refusal = apart(column_preview.columns, admin, data, reading), None
    except BadInput as error:
        preview, refusal = None, error.message
    holds_lists = bool(refusal) and kind == "baskets" and apart(column_preview.holds_lists, admin, data, reading)
    return page(
        request,
        "start/columns.html",
        preview=preview,
        refusal=refusal,
        holds_lists=holds_lists,
        kind=kind,
        main=uses()[kind].main,
        other=OTHER_USES.get(kind),
        controls=controls(kind),
        files={name: title for name, title in file_names(admin).items() if name != data},
        before=control.get(admin, job).request if job else None,
        action=url(
            "start",
            data,
            "analyze" if kind == ANALYSIS else "train",
            kind=kind,
            **reading.model_dump(exclude_defaults=True),
        ),
    )


@router.post("/{data}/train")
def train(admin: Admin, data: str, kind: Kind, reading: Reading, form: Sent) -> Response:
    checked(shape_of(kind), options := options_of(kind, form))
    values = {"kind": kind, "data": data, "reading": reading, "options": options, **form.given("name")}
    job = control.start(admin, checked(JobRequest, values | {"promote": bool(form.one("promote"))}))
    return done(url("jobs", job.id))


@router.post("/{data}/analyze")
def analyze(request: Request, admin: Admin, data: str, reading: Reading, form: Sent) -> Response:
    result = apart(analysis.analyze, admin, data, reading, checked(AnalysisConfig, options_of(ANALYSIS, form)))
    return page(request, "start/analysis.html", blocks=of_analysis(result))


def file_names(admin: Installation) -> dict[str, str]:
    """What a job may read, and what people call it."""
    sources = {name: name for name in inputs.source_names(admin)}
    return {upload.id: upload.filename for upload in uploads.every(admin)} | sources
