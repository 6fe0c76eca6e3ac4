"""The installation, as the holder of an admin, editor or viewer key may use it."""

from typing import Annotated, TypeVar

from fastapi import Depends, Path, Request

from penchant.api.access import BEARER, secret_key
from penchant.api.admin.rights import RIGHTS
from penchant.domain.keys import StoredKey
from penchant.domain.names import Name
from penchant.operations.installation import Installation
from penchant_models.config import Strict
from penchant_models.errors import BadInput


async def entitled_key(request: Request, *, fresh: bool = False) -> StoredKey:
    """The caller's key, if its role may make this request."""
    return await secret_key(request, *RIGHTS.roles_for(request.method, request.scope["path"]), fresh=fresh)


async def _admin(request: Request, _: Annotated[object, BEARER]) -> Installation:
    key = await entitled_key(request, fresh=True)  # so that a revoked key stops at once
    installation: Installation = request.app.state.installation
    return installation.acting_as(f"key {key.name or key.id}", key.role)


Admin = Annotated[Installation, Depends(_admin)]
PathName = Annotated[Name, Path()]
Document = TypeVar("Document", bound=Strict)


def named(name: str, body: Strict, shape: type[Document]) -> Document:
    """The body of a PUT, under the name in its path. The body may repeat that name."""
    fields = {"name": name} | body.model_dump(by_alias=True, exclude_unset=True)
    if fields["name"] != name:
        raise BadInput(f"The path names {name!r}, but the body names {fields['name']!r}.", "name")
    return shape.model_validate(fields)
