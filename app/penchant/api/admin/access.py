"""The installation, as an admin key's holder may use it."""

from typing import Annotated, TypeVar

from fastapi import Depends, Path, Request

from penchant.api.access import BEARER, secret_key
from penchant.domain.names import Name
from penchant.operations.installation import Installation
from penchant_models.config import Strict
from penchant_models.errors import BadInput


async def _admin(request: Request, _: Annotated[object, BEARER]) -> Installation:
    key = await secret_key(request, "admin", fresh=True)  # so that a revoked admin key stops at once
    installation: Installation = request.app.state.installation
    return installation.acting_as(f"key {key.name or key.id}")


Admin = Annotated[Installation, Depends(_admin)]
PathName = Annotated[Name, Path()]
Document = TypeVar("Document", bound=Strict)


def named(name: str, body: Strict, shape: type[Document]) -> Document:
    """The body of a PUT, under the name in its path. The body may repeat that name."""
    fields = {"name": name} | body.model_dump(by_alias=True, exclude_unset=True)
    if fields["name"] != name:
        raise BadInput(f"The path names {name!r}, but the body names {fields['name']!r}.", "name")
    return shape.model_validate(fields)
