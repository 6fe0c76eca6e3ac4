"""Signing in to the console. A token stands for a key, and works no longer than that key does."""

import secrets
from datetime import timedelta

from sqlalchemy import Connection

from penchant.domain.errors import Unauthorized
from penchant.domain.keys import STAFF, StoredKey, hash_key
from penchant.operations.installation import Installation
from penchant.storage import sign_ins, site
from penchant.storage.sign_ins import Purpose

LIFETIMES: dict[Purpose, timedelta] = {"cookie": timedelta(hours=12), "link": timedelta(hours=1)}


def with_key(installation: Installation, secret: str, purpose: Purpose = "cookie") -> str:
    """A token for the cookie, or for a link that can be used once."""
    key_hash = hash_key(secret.strip())
    with installation.database.read() as connection:
        key = _staff_key(installation, connection, key_hash)
    if key is None:
        raise Unauthorized("That is not an admin, editor or viewer key, or it has been revoked or replaced.", "key")
    return _issue(installation, key, key_hash, purpose)


def with_link(installation: Installation, link_token: str) -> str:
    """Uses up a link, and gives a token for the cookie."""
    link_hash = hash_key(link_token)
    with installation.database.read() as connection:
        key_hash = sign_ins.key_hash_of(connection, link_hash, "link", installation.now())
        key = _staff_key(installation, connection, key_hash)
    if key and key_hash:
        with installation.database.write() as connection:
            first = sign_ins.remove(connection, link_hash)
        if first:
            return _issue(installation, key, key_hash, "cookie")
    raise Unauthorized("That link has been used, or is too old. Sign in with your key.")


def holder(installation: Installation, token: str) -> Installation | None:
    """The installation as the cookie's holder acts on it, while the cookie and its key both work."""
    with installation.database.read() as connection:
        key_hash = sign_ins.key_hash_of(connection, hash_key(token), "cookie", installation.now())
        key = _staff_key(installation, connection, key_hash)
    return _acting(installation, key, key_hash) if key else None


def sign_out(installation: Installation, token: str) -> None:
    with installation.database.write() as connection:
        sign_ins.remove(connection, hash_key(token))


def _issue(installation: Installation, key: StoredKey, key_hash: str, purpose: Purpose) -> str:
    token, now = secrets.token_urlsafe(32), installation.now()
    with installation.database.write() as connection:
        sign_ins.remove_expired(connection, now)
        sign_ins.add(connection, hash_key(token), purpose, key_hash, now + LIFETIMES[purpose])
        action = "sign in" if purpose == "cookie" else "create sign-in link"
        _acting(installation, key, key_hash).log(connection, action, key.title)
    return token


def _staff_key(installation: Installation, connection: Connection, key_hash: str | None) -> StoredKey | None:
    if key_hash is None:
        return None
    for key in site.keys.all(connection).values():
        if key.role in STAFF and key.accepts(key_hash, installation.now()):
            return key
    return None


def _acting(installation: Installation, key: StoredKey, key_hash: str | None) -> Installation:
    return installation.acting_as(f"console, key {key.name or key.id}", key.role, key_hash)
