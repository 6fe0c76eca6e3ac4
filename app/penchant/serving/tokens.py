"""Customer tokens: how a shop's back end tells Penchant, through the browser, who is signed in."""

from datetime import datetime
from functools import lru_cache

from penchant.domain.decisions import MAX_ID, names_nothing
from penchant.domain.errors import Unauthorized
from penchant_models.values import as_id

CLOCK_SKEW_SECONDS = 60


def customer_in(token: str, secret: str, now: datetime, *, may_have_expired: bool = False) -> str | None:
    """The `sub` of an HS256 JSON Web Token that has an `exp`. Once that has passed, the token names nobody."""
    customer_id, expiry = _claims(token, secret)
    if expiry + CLOCK_SKEW_SECONDS >= now.timestamp():
        return customer_id
    if may_have_expired:
        return None
    raise _refusal("it has expired")


@lru_cache(10_000)  # checking a token costs a quarter of a decision, and it comes back with every page of a visit
def _claims(token: str, secret: str) -> tuple[str, int]:
    import jwt

    if not secret:
        raise _refusal("this key has no token secret")
    try:
        claims = jwt.decode(
            token, secret, ["HS256"], {"require": ["sub", "exp"], "verify_exp": False}, leeway=CLOCK_SKEW_SECONDS
        )
        expiry = int(claims["exp"])
    except (jwt.PyJWTError, TypeError, ValueError, OverflowError) as error:
        raise _refusal(str(error).lower()) from None
    customer_id = as_id(claims["sub"])
    if not 0 < len(customer_id) <= MAX_ID or not customer_id.isprintable() or names_nothing(customer_id):
        raise _refusal(f"its sub must be a customer id of 1 to {MAX_ID} characters")
    return customer_id, expiry


def _refusal(reason: str) -> Unauthorized:
    return Unauthorized(f"The customer token is refused: {reason}.", "customer_token")
