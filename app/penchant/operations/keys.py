"""Creating, rotating and revoking keys."""

import secrets

from pydantic import Field
from sqlalchemy import Connection

from penchant.domain.errors import Conflict, Forbidden
from penchant.domain.keys import Key, KeyOptions, NewKey, Role, StoredKey, hash_key
from penchant.operations.installation import Installation
from penchant.storage import revocations, site
from penchant_models.config import Strict

MAX_KEYS = 1000


class Rotation(Strict):
    grace_hours: float = Field(24, ge=0, le=24 * 90)
    """How long the old key goes on working."""


def every(installation: Installation) -> list[Key]:
    with installation.database.read() as connection:
        stored = site.keys.all(connection).values()
    return [_public(key) for key in sorted(stored, key=lambda key: key.created_at)]


def for_pages(installation: Installation) -> dict[str, StoredKey]:
    """The browser keys that can be written into a page, by id, oldest first."""
    with installation.database.read() as connection:
        stored = site.keys.all(connection).values()
    return {key.id: key for key in sorted(stored, key=lambda key: key.created_at) if key.public_key}


def get(installation: Installation, key_id: str) -> Key:
    with installation.database.read() as connection:
        return _public(site.keys.get(connection, key_id))


def own_id(installation: Installation) -> str | None:
    """The id of the key whose present secret the actor gave."""
    with installation.database.read() as connection:
        return _own_id(installation, connection)


def create(installation: Installation, options: KeyOptions) -> NewKey:
    key_id, secret = secrets.token_hex(4), _secret(options.role)
    key = StoredKey(
        **options.model_dump(),
        id=key_id,
        created_at=installation.now(),
        hash=hash_key(secret),
        public_key=secret if options.role == "browser" else None,
        token_secret=secrets.token_urlsafe(32) if options.role == "browser" else None,
    )
    with installation.change(f"create {options.role} key", key.title) as connection:
        _refuse_replaced_secret(installation, connection)
        if len(site.keys.all(connection)) >= MAX_KEYS:
            raise Conflict(f"There are {MAX_KEYS:,} keys, which is the limit. Revoke some first.")
        site.keys.put(connection, key_id, key)
    return _shown_once(key, secret)


def rotate(installation: Installation, key_id: str, rotation: Rotation) -> NewKey:
    with installation.change("rotate key", get(installation, key_id).title) as connection:
        _refuse_replaced_secret(installation, connection)
        old = _as_seen(installation, connection, key_id)
        secret, retiring = _secret(old.role), old.retiring(old.hash, installation.now(), rotation.grace_hours)
        public_key = secret if old.role == "browser" else None
        key = old.model_copy(update={"hash": hash_key(secret), "public_key": public_key, **retiring})
        site.keys.put(connection, key_id, key)
        revocations.add(connection, [old.hash])
    return _shown_once(key, secret)


def revoke(installation: Installation, key_id: str) -> None:
    with installation.change("revoke key", get(installation, key_id).title) as connection:
        revocations.add(connection, [_as_seen(installation, connection, key_id).hash])
        site.keys.delete(connection, key_id)


def _as_seen(installation: Installation, connection: Connection, key_id: str) -> StoredKey:
    key = site.keys.get(connection, key_id)
    installation.expect(f"the key {key.title}", _public(key))
    return key


def _own_id(installation: Installation, connection: Connection) -> str | None:
    return next((key.id for key in site.keys.all(connection).values() if key.hash == installation.key_hash), None)


def _refuse_replaced_secret(installation: Installation, connection: Connection) -> None:
    """Refuses an actor whose secret was replaced. It may have leaked, and must not be traded for a lasting one."""
    if installation.key_hash and not _own_id(installation, connection):
        raise Forbidden("Your key's secret has been replaced. Only the new one can create or rotate a key.")


def _secret(role: Role) -> str:
    return f"penchant_{role}_{secrets.token_hex(24)}"


def _public(key: StoredKey) -> Key:
    return Key(**key.model_dump(include=set(Key.model_fields)))


def _shown_once(key: StoredKey, secret: str) -> NewKey:
    return NewKey(**_public(key).model_dump(), key=secret, token_secret=key.token_secret)
