"""The installation, as the holder of an admin, editor or viewer key may use it."""

from dataclasses import dataclass
from typing import Annotated, TypeVar

from fastapi import Depends, Path, Request, Response

from penchant.api.access import BEARER, secret_key
from penchant.api.admin.rights import RIGHTS
from penchant.api.asgi import bearer_in
from penchant.domain.keys import StoredKey, hash_key
from penchant.domain.names import Name
from penchant.domain.stamps import NOTHING, Stamped, stamp_of
from penchant.operations.installation import Installation
from penchant_models.config import Strict
from penchant_models.errors import BadInput


async def entitled_key(request: Request, *, fresh: bool = False) -> StoredKey:
    """The caller's key, if its role may make this request."""
    return await secret_key(request, *RIGHTS.roles_for(request.method, request.scope["path"]), fresh=fresh)


async def _admin(request: Request, _: Annotated[object, BEARER]) -> Installation:
    key = await entitled_key(request, fresh=True)  # so that a revoked key stops at once
    installation: Installation = request.app.state.installation
    seen = NOTHING if request.headers.get("if-none-match") == "*" else request.headers.get("if-match")
    key_hash = hash_key(bearer_in(request.headers["authorization"]) or "")
    acting = installation.acting_as(f"key {key.name or key.id}", key.role, key_hash)
    return acting.asked(seen, request.headers.get("idempotency-key"))


Subject = TypeVar("Subject", bound=Stamped)


@dataclass(frozen=True)
class _Tagger:
    response: Response

    def __call__(self, subject: Subject) -> Subject:
        """Gives the reply the subject's stamp as its `ETag`, for a later change to send as `If-Match`."""
        self.response.headers["ETag"] = f'"{stamp_of(subject)}"'
        return subject


Admin = Annotated[Installation, Depends(_admin)]
Tagged = Annotated[_Tagger, Depends()]
PathName = Annotated[Name, Path()]
Document = TypeVar("Document", bound=Strict)


def named(name: str, body: Strict, shape: type[Document]) -> Document:
    """The body of a PUT, under the name in its path. The body may repeat that name."""
    fields = {"name": name} | body.model_dump(by_alias=True, exclude_unset=True)
    if fields["name"] != name:
        raise BadInput(f"The path names {name!r}, but the body names {fields['name']!r}.", "name")
    return shape.model_validate(fields)
