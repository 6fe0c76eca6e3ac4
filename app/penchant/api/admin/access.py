"""The installation, as an admin key's holder may use it."""

from typing import Annotated

from fastapi import Depends, Path, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from penchant.domain.names import Name
from penchant.operations import keys
from penchant.operations.installation import Installation

_bearer = HTTPBearer(auto_error=False)


def _admin(request: Request, given: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]) -> Installation:
    installation: Installation = request.app.state.installation
    key = keys.admin_key(installation, given and given.credentials)
    keys.refuse_foreign_origin(request.headers.get("origin"), request.headers.get("host"))
    return installation.acting_as(f"key {key.name or key.id}")


Admin = Annotated[Installation, Depends(_admin)]
PathName = Annotated[Name, Path()]
