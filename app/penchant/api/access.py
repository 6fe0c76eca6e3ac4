"""The engine and the caller's key, for ordinary FastAPI routes."""

from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPBearer

from penchant.api.asgi import address_of, bearer_in
from penchant.domain.keys import Role, StoredKey
from penchant.serving.access import authenticate, check_origin
from penchant.serving.engine import Engine

BEARER = Depends(HTTPBearer(auto_error=False))
"""Puts the key into the OpenAPI document."""


async def engine_of(request: Request) -> Engine:
    engine: Engine = request.app.state.engine
    return engine


async def secret_key(request: Request, *roles: Role, fresh: bool = False) -> StoredKey:
    """The caller's key, which must have one of `roles`."""
    secret = bearer_in(request.headers.get("authorization", ""))
    key = await authenticate(await engine_of(request), secret, address_of(request.scope), roles, fresh=fresh)
    check_origin(key, request.headers.get("origin"), request.headers.get("host", ""))
    return key


Serving = Annotated[Engine, Depends(engine_of)]
