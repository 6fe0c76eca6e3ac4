"""Who may call, from where, and for whom."""

from datetime import datetime

from penchant.domain.decisions import Visit
from penchant.domain.errors import Forbidden, Unauthorized
from penchant.domain.events import Event
from penchant.domain.keys import DECIDING, Role, StoredKey, hash_key
from penchant.serving.engine import Engine
from penchant.serving.tokens import customer_in
from penchant_models.errors import BadInput


async def authenticate(
    engine: Engine, secret: str | None, address: str, roles: tuple[Role, ...] = DECIDING, *, fresh: bool = False
) -> StoredKey:
    """The key that `secret` is, if it has one of `roles` and is within its rate. `fresh` asks the database first."""
    if not secret:
        raise Unauthorized("Send a key, as `Authorization: Bearer KEY`. `penchant keys create` makes one.")
    digest = hash_key(secret)
    if digest not in engine.snapshot.keys:
        await engine.watcher.catch_up_for_stranger()  # it may have been made a moment ago
    elif fresh:
        await engine.watcher.catch_up()
    key = engine.snapshot.keys.get(digest)
    if key is None or (digest != key.hash and not key.accepts(digest, engine.database.clock.now())):
        raise Unauthorized("The key is unknown, revoked or replaced.")
    engine.rates.count(key, address)
    if key.role not in roles:
        raise Forbidden.for_role(key.role, roles)
    return key


def check_origin(key: StoredKey, origin: str | None, host: str) -> None:
    """`origin` and `host` are the request's headers. The server's own pages may use a secret key."""
    if key.role == "browser":
        if origin not in key.origin:
            raise Forbidden(f"This browser key is not for the origin {origin!r}." if origin else _NO_ORIGIN)
    elif origin is not None and origin.partition("://")[2] != host:
        raise Forbidden("A secret key must not be used from a web page. Use a browser key, and rotate this one.")


def consent_of(key: StoredKey, said: bool | None) -> bool:
    return (key.role != "browser" or key.assume_consent) if said is None else said


def customer_of(key: StoredKey, visit: Visit, now: datetime) -> str | None:
    """A secret key's word is taken. A browser speaks for a customer only with a token.

    An event may have waited out an outage, so one whose token has expired is kept, without the customer.
    """
    if key.role == "browser":
        token, is_event = visit.customer_token, isinstance(visit, Event)
        return customer_in(token, key.token_secret or "", now, may_have_expired=is_event) if token else None
    if visit.customer_token and not visit.customer_id:
        raise BadInput("A customer token goes with a browser key. With this key, send customer_id.", "customer_token")
    return visit.customer_id


_NO_ORIGIN = "A browser key works only from its origins, and this request has no Origin header."
