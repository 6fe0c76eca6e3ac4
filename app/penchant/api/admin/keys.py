"""`/v1/admin/keys`"""

from fastapi import APIRouter

from penchant.api.admin.access import Admin, PathName, Tagged
from penchant.domain.keys import Key, KeyOptions, NewKey
from penchant.operations import keys

router = APIRouter(prefix="/keys", tags=["Keys"])


@router.get("")
def list_keys(admin: Admin) -> list[Key]:
    return keys.every(admin)


@router.post("", status_code=201)
def create_key(admin: Admin, options: KeyOptions) -> NewKey:
    """The reply is the only place where the key is ever shown."""
    return keys.create(admin, options)


@router.get("/{key_id}")
def show_key(admin: Admin, key_id: PathName, tagged: Tagged) -> Key:
    return tagged(keys.get(admin, key_id))


@router.post("/{key_id}/rotate")
def rotate_key(admin: Admin, key_id: PathName, rotation: keys.Rotation | None = None) -> NewKey:
    return keys.rotate(admin, key_id, rotation or keys.Rotation())


@router.delete("/{key_id}", status_code=204)
def revoke_key(admin: Admin, key_id: PathName) -> None:
    keys.revoke(admin, key_id)
