"""What other systems sent and Penchant passed over, counted by reason. Their senders show no reply to anybody."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from itertools import product
from typing import Literal, NamedTuple, TypeAlias, get_args

from penchant.serving import metrics, reason_counts
from penchant.storage.hot.store import HotStore
from penchant_models.config import Strict

Source: TypeAlias = Literal["segment", "aep", "target"]
ADVICE = {
    "other_type": "Only identify, track and delete are read.",
    "other_event": "Only orders, refunds, cancellations, audiences and computed traits are read of track calls.",
    "no_customer": "It named no customer: Segment's userId, or an id in the namespace of the address.",
    "other_status": "A membership's status was none of realized, existing and exited.",
    "erased": "It was dated before its person's erasure.",
    "profile_full": "The profile had no room for another trait or audience.",
    "bad_message": "A field was missing or of the wrong type. The reply says which, and why.",
    "unauthorized": "Neither the signature nor a key was right. A batch from Segment needs a server key in a header.",
    "unfit_parameter": "A parameter was of the wrong type or past a limit, and counted as missing.",
    "no_consent": "An order came without consent. In at.js, give `consent` in `targetPageParamsAll`.",
}


class PassedOver(NamedTuple):
    reason: str
    example: str | None = None
    """The name of an event, type or field. Never a value, which could be a person's."""


class Ignored(Strict):
    """What one source sent in vain, for one reason."""

    source: str
    reason: str
    count: int
    advice: str
    last_at: datetime
    example: str | None
    """The event, type or field of the latest."""


def count_ignored(hot: HotStore, source: Source, passed_over: Sequence[PassedOver]) -> None:
    examples = dict(passed_over)
    for reason, times in Counter(one.reason for one in passed_over).items():
        metrics.IGNORED.labels(source, reason).inc(times)
        reason_counts.add(hot, "ignored", f"{source} {reason}", [examples[reason]], times)


async def recent_ignored(hot: HotStore) -> list[Ignored]:
    """What was passed over in the last 24 hours, with the commonest reason first."""
    known = {f"{source} {reason}": (source, reason) for source, reason in product(get_args(Source), ADVICE)}
    return [
        Ignored(source=source, reason=reason, count=times, advice=ADVICE[reason], last_at=at, example=example)
        for name, times, at, (example,) in await reason_counts.recent(hot, "ignored", known)
        for source, reason in [known[name]]
    ]
