"""`/v1/admin/audiences`, `/placements` and `/site`"""

from fastapi import APIRouter

from penchant.api.admin.access import Admin, PathName, Tagged, named
from penchant.domain.names import Name
from penchant.domain.placements import Audience, Placement, Site
from penchant.operations import site

router = APIRouter(tags=["Audiences and placements"])


class AudienceBody(Audience):
    name: Name = ""


class PlacementBody(Placement):
    name: Name = ""


@router.get("/site")
def show_site(admin: Admin, tagged: Tagged) -> Site:
    return tagged(site.current(admin))


@router.post("/site")
def apply_site(admin: Admin, wanted: Site, dry_run: bool = False, prune: bool = False) -> list[site.Change]:
    """As `penchant apply`: checked whole, and made whole or not at all."""
    return site.apply(admin, wanted, prune=prune, dry_run=dry_run).changes


@router.get("/audiences")
def list_audiences(admin: Admin) -> tuple[Audience, ...]:
    return site.current(admin).audiences


@router.get("/audiences/{name}")
def show_audience(admin: Admin, name: PathName, tagged: Tagged) -> Audience:
    return tagged(site.audience(admin, name))


@router.put("/audiences/{name}")
def save_audience(admin: Admin, name: PathName, body: AudienceBody, tagged: Tagged) -> Audience:
    return tagged(site.save_audience(admin, named(name, body, Audience)))


@router.delete("/audiences/{name}", status_code=204)
def delete_audience(admin: Admin, name: PathName) -> None:
    site.delete_audience(admin, name)


@router.get("/placements")
def list_placements(admin: Admin) -> tuple[Placement, ...]:
    return site.current(admin).placements


@router.get("/placements/{name}")
def show_placement(admin: Admin, name: PathName, tagged: Tagged) -> Placement:
    return tagged(site.placement(admin, name))


@router.put("/placements/{name}")
def save_placement(admin: Admin, name: PathName, body: PlacementBody, tagged: Tagged) -> Placement:
    return tagged(site.save_placement(admin, named(name, body, Placement)))


@router.delete("/placements/{name}", status_code=204)
def delete_placement(admin: Admin, name: PathName) -> None:
    site.delete_placement(admin, name)
