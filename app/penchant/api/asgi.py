"""Reading a request straight from ASGI."""

from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope

from penchant.domain.errors import TooLarge


def bearer_in(authorization: str) -> str | None:
    scheme, _, secret = authorization.partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else None


def address_of(scope: Scope) -> str:
    return str(scope["client"][0]) if scope.get("client") else ""


async def read_body(receive: Receive, declared_length: bytes | str | None, max_bytes: int) -> bytes:
    """Refuses a body that is too long as soon as that shows, without reading the rest."""
    pieces, size = [], 0
    if not declared_length or int(declared_length) <= max_bytes:
        while size <= max_bytes:
            message = await receive()
            if message["type"] == "http.disconnect":
                raise ClientDisconnect
            pieces.append(message.get("body", b""))
            size += len(pieces[-1])
            if size <= max_bytes and not message.get("more_body"):
                return b"".join(pieces)
    raise TooLarge(f"The body is larger than the limit of {max_bytes:,} bytes.")
