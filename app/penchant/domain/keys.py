"""Keys: who may call, from where, and how often. Of a secret key, only the hash is stored."""

import hashlib
import re
from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from penchant.domain.names import Name
from penchant.domain.rotation import KeepsReplaced, Rotated
from penchant_models.config import Strict

Role = Literal["admin", "editor", "viewer", "server", "browser"]
STAFF: tuple[Role, ...] = ("admin", "editor", "viewer")
"""The roles that sign in to the console, and call the admin API."""
DECIDING: tuple[Role, ...] = ("server", "browser", "admin")
"""The roles that may decide and send events."""


def hash_key(key: str) -> str:
    """Keys are 192 random bits, so a fast hash is as safe as a slow one."""
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()


def _origin(url: str) -> str:
    """The origin as browsers spell it in the `Origin` header."""
    parts = re.fullmatch(r"(https?)://([a-z0-9.-]{1,253}|\[[0-9a-f:]+\])(?::(\d{1,5}))?/?", url.strip().lower())
    if not parts:
        raise ValueError(f"{url!r} is not an origin like https://shop.example")
    scheme, host, port = parts.groups()
    usual = port in (None, {"http": "80", "https": "443"}[scheme])
    return f"{scheme}://{host}" if usual else f"{scheme}://{host}:{port}"


class KeyOptions(Strict):
    role: Role
    """admin may do everything; editor may train and change what visitors see; viewer may only look;
    server may decide and send events; browser may too, from its origins."""
    name: Name | None = None
    """What the key is for, as the audit log will show it."""
    origin: tuple[Annotated[str, AfterValidator(_origin)], ...] = Field((), max_length=100)
    """A site that may use this browser key, such as https://shop.example."""
    assume_consent: bool = False
    """Take a browser's request as consenting unless it says otherwise."""
    share_profile: bool = False
    """Tell pages a signed-in customer's value bin and all their audiences, as attributes for Adobe Target."""
    rate_limit: int | None = Field(None, ge=1, le=10**7)
    """Requests a minute from one address. Browser keys have a limit by default."""

    @model_validator(mode="after")
    def _origins_suit_role(self) -> Self:
        if self.role == "browser" and not self.origin:
            raise ValueError("a browser key needs an origin, such as https://shop.example")
        if self.role != "browser" and self.origin:
            raise ValueError("only a browser key has origins: the others are secret, and never go in a page")
        return self


class Key(Rotated, KeyOptions):
    id: str
    """Public, and unchanged by rotation."""
    created_at: datetime

    @property
    def title(self) -> str:
        return f"{self.name} ({self.id})" if self.name else self.id


class StoredKey(KeepsReplaced, Key):
    hash: str
    token_secret: str | None = Field(None, repr=False)
    """For a browser key, what the shop's back end signs customer tokens with."""
    public_key: str | None = None
    """A browser key itself, which any visitor can read. The first release did not keep it."""

    def accepts(self, key_hash: str, now: datetime) -> bool:
        return key_hash == self.hash or key_hash in self.in_grace(now)


class NewKey(Key):
    key: str
    """Shown once."""
    token_secret: str | None
