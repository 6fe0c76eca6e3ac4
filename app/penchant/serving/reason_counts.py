"""How often something happened in the last day, by reason. All servers count together, in the hot store."""

import time
from collections import Counter
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from penchant.storage.hot.records import unpack
from penchant.storage.hot.store import Change, Hold, HotStore, answered

HOURS = 24
MAX_EXAMPLE = 100
_HOLD = Hold((HOURS + 1) * 3600, max_bytes=16 * 1024)


class Counted(NamedTuple):
    reason: str
    times: int
    last_at: datetime
    examples: list[str | None]
    """What was noted of the latest occurrence, such as its origin or field."""


def add(hot: HotStore, subject: str, reason: str, examples: Sequence[str | None], times: int = 1) -> None:
    """Adds to this hour's count of a reason, without waiting for the store."""
    now = time.time()
    latest = [now, *((text or "")[:MAX_EXAMPLE].encode(errors="replace").decode() for text in examples)]
    hot.merge(_key(subject, int(now // 3600)), Change(put={f"{reason}.latest": latest}, add={reason: times}), _HOLD)


async def recent(hot: HotStore, subject: str, reasons: Collection[str]) -> list[Counted]:
    """The counts of this hour and the `HOURS - 1` before it, with the commonest reason first."""
    hour, counts, latest = int(time.time() // 3600), Counter[str](), {}
    for record in map(unpack, await answered([hot.read(_key(subject, hour - age)) for age in reversed(range(HOURS))])):
        for reason in record.keys() & reasons:
            counts[reason] += record[reason]
            at, *examples = record[f"{reason}.latest"]
            latest[reason] = datetime.fromtimestamp(at, UTC), [text or None for text in examples]
    return [Counted(reason, times, *latest[reason]) for reason, times in counts.most_common()]


def _key(subject: str, hour: int) -> str:
    return f"penchant:{subject}:{hour}"
