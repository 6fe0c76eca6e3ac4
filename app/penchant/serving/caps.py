"""When each item was last offered to a visitor, at the placements that have a frequency cap."""

from asyncio import Future
from collections.abc import Iterable, Sequence
from math import inf

from penchant.domain.placements import FrequencyCap
from penchant.storage.hot.store import Change, Hold, HotStore, Record, Reply, Window
from penchant_models.values import fold

MAX_BYTES = 256 * 1024


def counts_key(placement: str, session_id: str | None, visitor_id: str | None, customer_id: str | None) -> str:
    """Counts follow the customer if there is one, else the visitor, else the session."""
    who = f"c:{customer_id}" if customer_id else f"v:{visitor_id}" if visitor_id else f"s:{session_id}"
    return f"penchant:offered:{placement}/{who}"


def window_seconds(caps: Sequence[FrequencyCap]) -> float:
    return max(cap.hours for cap in caps) * 3600


def used_up(counts: Record, cap: FrequencyCap, now: float) -> list[str]:
    """The folded items that may not be offered again yet."""
    start = now - cap.hours * 3600
    return [item for item, times in counts.items() if len(times) >= cap.times and times[-cap.times][0] > start]


def without_moment(counts: Record, at: float) -> Record:
    """The counts as they were before the offers of that moment."""
    return {item: kept for item, times in counts.items() if (kept := [entry for entry in times if entry[0] != at])}


def count_offers(
    store: HotStore,
    key: str,
    caps: Sequence[FrequencyCap],
    items: Iterable[str],
    at: float,
    within: FrequencyCap | None = None,
) -> Future[Reply]:
    """Counts all the items, or none if one has used up the cap `within`. `caps` are all those of the placement.

    Counting one moment twice changes nothing, so the journal can be replayed.
    """
    seconds, most = window_seconds(caps), max(cap.times for cap in caps)
    window = Window(at - within.hours * 3600, within.times, at - seconds) if within else Window(at, inf, at - seconds)
    change = Change(keep={fold(item): (most, [(at, "")]) for item in items}, window=window)
    return store.merge(key, change, Hold(int(seconds) + 1, MAX_BYTES))
