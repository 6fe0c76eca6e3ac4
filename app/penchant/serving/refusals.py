"""Counts the online requests that were refused, by reason and hour, in the hot store."""

import re
import time
from collections import Counter
from datetime import UTC, datetime

from pydantic import ValidationError

from penchant.domain.errors import Forbidden, RateLimited, TooLarge, Unauthorized, Unavailable
from penchant.domain.validation import first_complaint
from penchant.domain.visits import Refusal
from penchant.serving import metrics
from penchant.storage.hot.records import unpack
from penchant.storage.hot.store import Change, Hold, HotStore, answered
from penchant_models.errors import BadInput

HOURS = 24
MAX_EXAMPLE = 100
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
_HOLD = Hold((HOURS + 1) * 3600, max_bytes=16 * 1024)


def count_refusal(hot: HotStore, error: Exception, origin: str | None) -> None:
    """Nothing waits for the count. The message is not kept, since it may quote a visitor who has not consented."""
    field = first_complaint(error)[0] if isinstance(error, ValidationError) else getattr(error, "field", None)
    kind = next((reason for kind, reason in _BY_KIND.items() if isinstance(error, kind)), "fault")
    reason, now = _BY_FIELD.get(field or "", kind), time.time()
    metrics.REFUSED.labels(reason).inc()
    latest = [now, _example(origin), _example(field and re.sub(r"\[\d+\]", "[]", field))]
    hot.merge(_key(int(now // 3600)), Change(put={f"{reason}.latest": latest}, add={reason: 1}), _HOLD)


async def recent_refusals(hot: HotStore) -> list[Refusal]:
    """The refusals of this hour and the `HOURS - 1` before it, with the commonest reason first."""
    hour, counts, latest = int(time.time() // 3600), Counter[str](), {}
    for record in map(unpack, await answered([hot.read(_key(hour - age)) for age in reversed(range(HOURS))])):
        for reason in ADVICE.keys() & record.keys():
            counts[reason] += record[reason]
            at, origin, field = record[f"{reason}.latest"]
            latest[reason] = {
                "last_at": datetime.fromtimestamp(at, UTC),
                "origin": origin or None,
                "field": field or None,
            }
    return [
        Refusal(reason=name, count=count, advice=ADVICE[name], **latest[name]) for name, count in counts.most_common()
    ]


def _key(hour: int) -> str:
    return f"penchant:refused:{hour}"


def _example(text: str | None) -> str:
    return (text or "")[:MAX_EXAMPLE].encode(errors="replace").decode()
