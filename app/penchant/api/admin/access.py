"""The installation, as an admin key's holder may use it."""

from typing import Annotated

from fastapi import Depends, Path, Request

from penchant.api.access import BEARER, secret_key
from penchant.domain.names import Name
from penchant.operations.installation import Installation
from penchant_models.errors import BadInput


async def _admin(request: Request, _: Annotated[object, BEARER]) -> Installation:
    key = await secret_key(request, "admin", fresh=True)  # so that a revoked admin key stops at once
    installation: Installation = request.app.state.installation
    return installation.acting_as(f"key {key.name or key.id}")


Admin = Annotated[Installation, Depends(_admin)]
PathName = Annotated[Name, Path()]


def require_same_name(in_path: str, in_body: str) -> None:
    if in_path != in_body:
        raise BadInput(f"The path names {in_path!r}, but the body names {in_body!r}.", "name")
