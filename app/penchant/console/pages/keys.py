"""`/console/keys`"""

from fastapi import APIRouter, Request, Response

from penchant.console.access import Admin
from penchant.console.forms.fields import Sent, checked
from penchant.console.rendering import url
from penchant.console.replies import done, page
from penchant.domain.keys import STAFF, KeyOptions, NewKey
from penchant.operations import keys
from penchant.operations.installation import Installation
from penchant.operations.keys import Rotation

router = APIRouter(prefix="/keys")


@router.get("")
def list_keys(request: Request, admin: Admin) -> Response:
    return _listed(request, admin, "keys/keys.html")


@router.post("")
def create_key(request: Request, admin: Admin, form: Sent) -> Response:
    values = form.given("role", "name", "rate_limit")
    if form.one("role") == "browser":
        values |= {"origin": (form.one("origin") or "").replace(",", " ").split()}
        values |= form.given("assume_consent", "share_profile")
    new = keys.create(admin, checked(KeyOptions, values))
    return _listed(request, admin, "keys/list.html", new)


@router.post("/{key_id}/rotate")
def rotate_key(request: Request, admin: Admin, key_id: str) -> Response:
    return _listed(request, admin, "keys/list.html", keys.rotate(admin, key_id, Rotation()))


@router.post("/{key_id}/revoke")
def revoke_key(admin: Admin, key_id: str) -> Response:
    title = keys.get(admin, key_id).title
    keys.revoke(admin, key_id)
    return done(url("keys"), f"The key {title} is revoked.")


def _listed(request: Request, admin: Installation, template: str, new: NewKey | None = None) -> Response:
    context = {"keys": keys.every(admin), "own": keys.own_id(admin), "staff": STAFF, "now": admin.now()}
    return page(request, template, new=new, **context)
