"""Refusals that only the service makes. `BadInput` and `NoSignal` come from the library."""

from collections.abc import Iterable
from typing import Self

from pydantic import BaseModel

from penchant_models.errors import PenchantError


class Problem(BaseModel):
    """A refusal as an RFC 9457 problem document."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    field: str | None = None
    """The field at fault."""
    remedy: list[str] | None = None
    """The options that `detail` proposes, each as `field` or `field=value`."""


class NotFound(PenchantError):
    """Nothing has that name."""

    @classmethod
    def among(cls, noun: str, name: str, known: Iterable[str]) -> Self:
        """Says what there is instead."""
        names = sorted(set(known))
        listed = ", ".join(names[:20]) + (f" and {len(names) - 20:,} more" if len(names) > 20 else "")
        return cls(f"There is no {noun} {name!r}. " + (f"There are: {listed}." if names else "There are none yet."))


class Conflict(PenchantError):
    """The change is well formed, but the present state forbids it."""


class Stale(Conflict):
    """The change was made from a copy of something that has changed since."""


class Unauthorized(PenchantError):
    """The key is missing or unknown."""


class Forbidden(PenchantError):
    """The key is known, but may not do this, or not from this origin."""

    @classmethod
    def for_role(cls, role: str, needed: Iterable[str]) -> Self:
        return cls(f"This needs a key whose role is {' or '.join(needed)}, not {role}.")


class TooLarge(PenchantError):
    """A body is past its stated limit."""


class RateLimited(PenchantError):
    """The caller is past its rate."""


class Unavailable(PenchantError):
    """A store that the call needs is down. Trying again later is safe."""
