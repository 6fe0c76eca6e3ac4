"""Creating, rotating and revoking keys."""

import secrets
from datetime import timedelta

from pydantic import Field

from penchant.domain.errors import Conflict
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


def create(installation: Installation, options: KeyOptions) -> NewKey:
    key_id, secret = secrets.token_hex(4), _secret(options.role)
    key = StoredKey(
        **options.model_dump(),
        id=key_id,
        created_at=installation.now(),
        hash=hash_key(secret),
        token_secret=secrets.token_urlsafe(32) if options.role == "browser" else None,
    )
    with installation.change(f"create {options.role} key", key_id) as connection:
        if len(site.keys.all(connection)) >= MAX_KEYS:
            raise Conflict(f"There are {MAX_KEYS:,} keys, which is the limit. Revoke some first.")
        site.keys.put(connection, key_id, key)
    return _shown_once(key, secret)


def rotate(installation: Installation, key_id: str, rotation: Rotation) -> NewKey:
    with installation.change("rotate key", key_id) as connection:
        old = site.keys.get(connection, key_id)
        secret, until = _secret(old.role), installation.now() + timedelta(hours=rotation.grace_hours)
        key = old.model_copy(update={"hash": hash_key(secret), "previous_hash": old.hash, "previous_until": until})
        site.keys.put(connection, key_id, key)
        revocations.add(connection, [old.hash])
    return _shown_once(key, secret)


def revoke(installation: Installation, key_id: str) -> None:
    with installation.change("revoke key", key_id) as connection:
        revocations.add(connection, [site.keys.get(connection, key_id).hash])
        site.keys.delete(connection, key_id)


def _secret(role: Role) -> str:
    return f"penchant_{role}_{secrets.token_hex(24)}"


def _public(key: StoredKey) -> Key:
    return Key(**key.model_dump(include=set(Key.model_fields)))


def _shown_once(key: StoredKey, secret: str) -> NewKey:
    return NewKey(**_public(key).model_dump(), key=secret, token_secret=key.token_secret)
