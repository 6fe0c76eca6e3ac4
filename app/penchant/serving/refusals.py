"""Counts the online requests that were refused, by reason."""

import re

from pydantic import ValidationError

from penchant.domain.errors import Forbidden, RateLimited, TooLarge, Unauthorized, Unavailable
from penchant.domain.validation import first_complaint
from penchant.domain.visits import Refusal
from penchant.serving import metrics, reason_counts
from penchant.storage.hot.store import HotStore
from penchant_models.errors import BadInput

ADVICE = {
    "unknown_key": "The key was missing, mistyped, revoked or replaced.",
    "not_allowed": "The key does not list the page's origin, or a secret key was used in a page or an address.",
    "customer_token": "The customer token had expired, or was not signed with this key's secret.",
    "unknown_placement": "The site has no placement of that name.",
    "bad_input": "A field was missing, unknown or of the wrong type. The reply says which, and why.",
    "too_large": "The body was past its limit.",
    "rate_limit": "One address was past the key's rate. Behind a proxy, set `PENCHANT_TRUSTED_PROXIES`.",
    "store_down": "A store was down. Callers may send these again.",
    "fault": "Something went wrong in the server. Its log says where.",
}
_BY_FIELD = {"customer_token": "customer_token", "placement": "unknown_placement"}
_BY_KIND: dict[type[Exception], str] = {
    Unauthorized: "unknown_key",
    Forbidden: "not_allowed",
    TooLarge: "too_large",
    RateLimited: "rate_limit",
    Unavailable: "store_down",
    BadInput: "bad_input",
    ValidationError: "bad_input",
}


def count_refusal(hot: HotStore, error: Exception, origin: str | None) -> None:
    """Nothing waits for the count. The message is not kept, since it may quote a visitor who has not consented."""
    field = first_complaint(error)[0] if isinstance(error, ValidationError) else getattr(error, "field", None)
    kind = next((reason for kind, reason in _BY_KIND.items() if isinstance(error, kind)), "fault")
    reason = _BY_FIELD.get(field or "", kind)
    metrics.REFUSED.labels(reason).inc()
    reason_counts.add(hot, "refused", reason, [origin, field and re.sub(r"\[\d+\]", "[]", field)])


async def recent_refusals(hot: HotStore) -> list[Refusal]:
    """The refusals of the last 24 hours, with the commonest reason first."""
    return [
        Refusal(reason=reason, count=times, advice=ADVICE[reason], last_at=at, origin=origin, field=field)
        for reason, times, at, (origin, field) in await reason_counts.recent(hot, "refused", ADVICE)
    ]
