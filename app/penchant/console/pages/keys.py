"""`/console/keys`"""

from fastapi import APIRouter, Request, Response

from penchant.console.access import Admin
from penchant.console.forms.fields import Sent, checked
from penchant.console.rendering import url
from penchant.console.replies import done, page
from penchant.domain.keys import KeyOptions
from penchant.operations import keys
from penchant.operations.keys import Rotation

router = APIRouter(prefix="/keys")


@router.get("")
def list_keys(request: Request, admin: Admin) -> Response:
    return page(request, "keys/keys.html", keys=keys.every(admin), new=None)


@router.post("")
def create_key(request: Request, admin: Admin, form: Sent) -> Response:
    values = form.given("role", "name", "rate_limit")
    if form.one("role") == "browser":
        values |= {"origin": (form.one("origin") or "").replace(",", " ").split(), **form.given("assume_consent")}
    new = keys.create(admin, checked(KeyOptions, values))
    return page(request, "keys/list.html", keys=keys.every(admin), new=new)


@router.post("/{key_id}/rotate")
def rotate_key(request: Request, admin: Admin, key_id: str) -> Response:
    new = keys.rotate(admin, key_id, Rotation())
    return page(request, "keys/list.html", keys=keys.every(admin), new=new)


@router.post("/{key_id}/revoke")
def revoke_key(admin: Admin, key_id: str) -> Response:
    keys.revoke(admin, key_id)
    return done(url("keys"), "The key is revoked.")
