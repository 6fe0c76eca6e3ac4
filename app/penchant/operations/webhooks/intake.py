"""Acts on what Segment or Experience Platform sent. Every step is safe to repeat, so a failure is simply retried."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from penchant.domain.events import ORDER_TYPES, Event, EventBatch
from penchant.domain.keys import StoredKey
from penchant.integrations.ignored import PassedOver, Source, count_ignored
from penchant.integrations.webhooks import reports
from penchant.integrations.webhooks.news import Deletion, News, Report
from penchant.operations import people, pool
from penchant.operations.installation import Installation
from penchant.serving.engine import Engine
from penchant.serving.events import EARLIEST, record_events
from penchant.storage.batching import in_thread
from penchant.storage.privacy import erasure
from penchant_models.errors import BadInput

AT_ONCE = 200
"""Decisions wait for SQLite's one writer, so a large batch is stored in parts."""
_BACK_END = StoredKey(id="webhook", role="server", hash="", created_at=EARLIEST)

Part = TypeVar("Part")


@dataclass
class Taken:
    profiles: int = 0
    """Customers of whom traits or audiences are now held."""
    purchases: int = 0
    """The number of purchases that are new."""
    refunds: int = 0
    """The number of refunds and cancellations that are new."""
    erased: int = 0
    ignored: int = 0
    """Messages, or memberships in them, that say nothing that Penchant keeps."""
    ignored_by_reason: dict[str, int] = field(default_factory=dict)
    left_out: int = 0
    """Traits and audiences for which a profile had no room."""


async def take(engine: Engine, installation: Installation, source: Source, news: News) -> Taken:
    """Deletions go first, so that what the batch says of those customers is turned away."""
    taken = Taken()
    if news.deletions:
        taken.erased = await in_thread(_erase, installation, news.deletions)
    stored = await take_reports(engine, installation, news.reports)
    taken.profiles, taken.left_out = len(stored.customer_ids), stored.left_out
    too_old = stored.too_old
    accepted = Counter[str]()
    for kind in ORDER_TYPES:
        for some in _parts([one for one in news.purchases if one.type == kind]):
            batch = EventBatch(events=await in_thread(_not_erased, installation, some))
            accepted[kind] += (await record_events(engine, _BACK_END, batch, reporter="segment"))["accepted"]
            too_old += len(some) - len(batch.events)
    taken.purchases, taken.refunds = accepted["purchase"], accepted["refund"]
    ignored = [*news.ignored, *[PassedOver("erased")] * too_old]
    taken.ignored, taken.ignored_by_reason = len(ignored), dict(Counter(one.reason for one in ignored))
    refused = [PassedOver("bad_message", re.sub(r"\[\d+\]\.?", "", error.field or "")) for error in news.refusals]
    count_ignored(engine.hot, source, [*ignored, *refused, *[PassedOver("profile_full")] * stored.left_out])
    if news.refusals:
        first, more = news.refusals[0], len(news.refusals) - 1
        others = f" {more:,} more were refused." if more else ""
        rest = " The other messages were taken." if news.reports or news.purchases or news.deletions else ""
        raise BadInput(f"{first}{others}{rest}", first.field)
    return taken


async def take_reports(engine: Engine, installation: Installation, given: Sequence[Report]) -> reports.Stored:
    """Stores traits and audiences, and returns when decisions use them."""
    customer_ids, left_out, too_old = list[str](), 0, 0
    for some in _parts(given):
        stored = await in_thread(_store, installation, some)
        await engine.profiles.publish(stored.customer_ids, engine.snapshot.profile_sources)
        customer_ids += stored.customer_ids
        left_out += stored.left_out
        too_old += stored.too_old
    return reports.Stored(customer_ids, left_out, too_old)


def _erase(installation: Installation, deletions: Sequence[Deletion]) -> int:
    """Counts those that are new. A repeat only finishes what its first try began: the customer may have come back."""
    asked = dict(sorted(deletions))
    with installation.database.read() as connection:
        earlier = erasure.erased_at(connection, list(asked), "customer")
    repeats = {one: at for one, at in asked.items() if one in earlier and earlier[one] >= at}
    if fresh := [one for one in asked if one not in repeats]:
        pool.apart(people.erase, installation, "customer", fresh)
    if repeats:
        pool.apart(people.erase, installation, "customer", list(repeats), min(repeats.values()))
    return len(fresh)


def _store(installation: Installation, some: Sequence[Report]) -> reports.Stored:
    with installation.database.write() as connection:
        return reports.store(connection, some, installation.now())


def _not_erased(installation: Installation, purchases: Sequence[Event]) -> list[Event]:
    """A purchase names a customer or else a visitor, and either may have been erased since."""
    with installation.database.read() as connection:
        customers = erasure.erased_at(connection, filter(None, (one.customer_id for one in purchases)), "customer")
        visitors = erasure.erased_at(connection, filter(None, (one.visitor_id for one in purchases)), "visitor")
    erased = (customers.get(one.customer_id or "") or visitors.get(one.visitor_id or "") for one in purchases)
    return [one for one, at in zip(purchases, erased, strict=True) if at is None or (one.at and one.at > at)]


def _parts(whole: Sequence[Part]) -> Iterator[Sequence[Part]]:
    return (whole[start : start + AT_ONCE] for start in range(0, len(whole), AT_ONCE))
