"""`/console/models`: the list, each model's page, its versions and its downloads."""

import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import FileResponse, RedirectResponse
from starlette.background import BackgroundTask

from penchant.console.access import Admin, PathName
from penchant.console.areas import area_of, current_versions, model_context
from penchant.console.rendering import url
from penchant.console.replies import done, download, page
from penchant.console.report import report
from penchant.domain.segments import Retitling
from penchant.operations import audience_search, models, segments
from penchant.operations.export import export
from penchant.operations.pool import apart

router = APIRouter()


@router.get("/propensity")
@router.get("/uplift")
@router.get("/cross-sell")
@router.get("/lifetime-value")
def first_of_section(request: Request, admin: Admin) -> Response:
    section = request.url.path.rpartition("/")[2]
    if found := current_versions(admin, section):
        return RedirectResponse(url("models", min(found, key=lambda version: not version.live).name))
    return page(request, "models/none.html", section=section)


@router.get("/models")
def list_models(request: Request, admin: Admin) -> Response:
    versions = [models.overview(models.stored(admin, each.name, each.version)) for each in current_versions(admin)]
    return page(request, "models/list.html", versions=versions, area_of=area_of)


@router.get("/models/{name}")
def show_model(request: Request, admin: Admin, name: PathName, version: int | None = None) -> Response:
    section = area_of(models.stored(admin, name, version).version.kind).section
    others = current_versions(admin, section)
    return page(request, "models/model.html", section=section, others=others, **model_context(admin, name, version))


@router.get("/models/{name}/versions")
def list_versions(request: Request, admin: Admin, name: PathName) -> Response:
    standing, current = models.standing(admin, name), models.stored(admin, name).version
    context = {"standing": standing, "current": current, "versions": models.overviews(admin, name)}
    return page(request, "models/versions.html", section=area_of(current.kind).section, **context)


@router.post("/models/{name}/promote")
def promote(admin: Admin, name: PathName, version: Annotated[int, Form()]) -> Response:
    return _switched(models.promote(admin, name, version))


@router.post("/models/{name}/rollback")
def roll_back(admin: Admin, name: PathName) -> Response:
    return _switched(models.rollback(admin, name))


@router.post("/models/{name}/resume")
def resume(admin: Admin, name: PathName) -> Response:
    models.resume(admin, name)
    return done(url("models", name, "versions"), "The next scheduled training goes live if it earns it.")


@router.post("/models/{name}/best-audience")
def save_best_audience(admin: Admin, name: PathName) -> Response:
    found = apart(audience_search.find, admin, name, audience_search.FindOptions())
    return done(url("audiences", found.name), f"Saved the audience {found.name}.", *found.notes)


@router.post("/models/{name}/segments/{segment}/title")
def rename_segment(
    admin: Admin, name: PathName, segment: str, title: Annotated[str, Form()] = "", version: int | None = None
) -> Response:
    renamed = segments.rename(admin, name, segment, Retitling(title=title), version)
    return done(url("models", name, version=version), f"The segment is now titled “{renamed.title}”.")


@router.post("/models/{name}/delete")
def delete_model(admin: Admin, name: PathName) -> Response:
    models.delete(admin, name)
    return done(url("models"), f"Deleted {name}.")


@router.get("/models/{name}/report")
def download_report(admin: Admin, name: PathName, version: int | None = None) -> Response:
    number = models.stored(admin, name, version).version.version
    return download(apart(report, admin, name, number), f"{name}-v{number}.html", "text/html")


@router.get("/models/{name}/tables/{table}.{ending}")
def download_table(
    admin: Admin, name: PathName, table: str, ending: Literal["csv", "xlsx", "parquet"], version: int | None = None
) -> Response:
    number = models.stored(admin, name, version).version.version
    with ExitStack() as on_failure:
        folder = Path(tempfile.mkdtemp())
        on_failure.callback(shutil.rmtree, folder)
        apart(export, admin, name, folder / f"table.{ending}", table, number)
        tidy = BackgroundTask(on_failure.pop_all().close)
    return FileResponse(folder / f"table.{ending}", filename=f"{name}-v{number}-{table}.{ending}", background=tidy)


def _switched(live: models.Switched) -> Response:
    return done(url("models", live.name, "versions"), f"Version {live.version} is live.", *live.notes)
