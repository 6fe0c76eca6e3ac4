"""`/v1/admin/models`"""

from typing import Annotated

from fastapi import APIRouter, Body, Response
from pydantic import JsonValue

from penchant.api.admin.access import Admin, PathName
from penchant.domain.versions import Overview, Version
from penchant.operations import models
from penchant.operations.pool import apart

router = APIRouter(prefix="/models", tags=["Models"])


@router.get("")
def list_versions(admin: Admin) -> list[Overview]:
    return models.overviews(admin)


@router.get("/{name}")
def show_model(admin: Admin, name: PathName, version: int | None = None) -> dict[str, JsonValue]:
    """What `penchant train --json` printed for the live version, or for the one named."""
    return apart(models.show, admin, name, version).fields


@router.get("/{name}/report")
def show_report(admin: Admin, name: PathName, version: int | None = None) -> Response:
    """Every aggregate that training measured."""
    return Response(models.stored(admin, name, version).file("report"), media_type="application/json")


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
