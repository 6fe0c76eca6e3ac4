"""`/v1/admin/models`"""

from functools import reduce
from operator import or_
from typing import Annotated

from fastapi import APIRouter, Body, Response
from pydantic import JsonValue

from penchant.api.admin.access import Admin, PathName, Tagged
from penchant.domain.kinds import KINDS
from penchant.domain.segments import Retitling
from penchant.domain.versions import Overview, Version
from penchant.operations import models, segments
from penchant.operations.pool import apart
from penchant_models.segments.report import Segment

router = APIRouter(prefix="/models", tags=["Models"])


@router.get("")
def list_versions(admin: Admin) -> list[Overview]:
    return models.overviews(admin)


@router.get("/{name}")
def show_model(admin: Admin, name: PathName, tagged: Tagged, version: int | None = None) -> dict[str, JsonValue]:
    """What `penchant train --json` printed for the live version, or for the one named."""
    tagged(models.standing(admin, name))
    return apart(models.show, admin, name, version).fields


@router.get("/{name}/report", response_model=reduce(or_, (kind.report() for kind in KINDS.values())))
def show_report(admin: Admin, name: PathName, version: int | None = None) -> Response:
    """Every aggregate that training measured, in the shape of the model's kind."""
    return Response(models.stored(admin, name, version).report.model_dump_json(), media_type="application/json")


@router.get("/{name}/segments")
def list_segments(admin: Admin, name: PathName, version: int | None = None) -> tuple[Segment, ...]:
    return segments.of_model(admin, name, version)


@router.patch("/{name}/segments/{segment}")
def rename_segment(
    admin: Admin, name: PathName, segment: str, wanted: Retitling, version: int | None = None
) -> Segment:
    """Gives the segment a title, which it keeps when the model is retrained. Its name stays as it is."""
    return segments.rename(admin, name, segment, wanted, version)


@router.post("/{name}/promote")
def promote(admin: Admin, name: PathName, version: Annotated[int, Body(embed=True)]) -> models.Switched:
    return models.promote(admin, name, version)


@router.post("/{name}/rollback")
def roll_back(admin: Admin, name: PathName) -> models.Switched:
    return models.rollback(admin, name)


@router.post("/{name}/resume")
def resume_promotion(admin: Admin, name: PathName) -> Version:
    """Ends the pause in unattended promotion that a rollback began."""
    return models.resume(admin, name)


@router.delete("/{name}", status_code=204)
def delete_model(admin: Admin, name: PathName) -> None:
    models.delete(admin, name)
