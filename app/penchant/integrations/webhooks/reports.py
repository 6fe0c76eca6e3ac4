"""Stores what audience tools report of customers, in whatever order the reports arrive."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

import orjson
from sqlalchemy import Connection

from penchant.integrations.webhooks.news import Fact, Report
from penchant.serving.profiles import HOLD
from penchant.storage import profiles
from penchant.storage.privacy import erasure
from penchant.storage.profiles import Trait

MAX_BYTES = HOLD.max_bytes // 2
"""Of one customer's traits and audiences. A profile that outgrew the hot store would stop following its changes."""
BYTES_PER_NAME = 24


class Stored(NamedTuple):
    customer_ids: list[str]
    """Those whose profile may have to follow."""
    left_out: int
    """Facts for which a profile had no room."""


def store(connection: Connection, reports: Sequence[Report], now: datetime) -> Stored:
    customer_ids = list({report.customer_id for report in reports})
    erased = erasure.erased_at(connection, customer_ids, "customer")
    held = defaultdict[str, dict[str, Trait]](dict)
    for trait in profiles.traits(connection, customer_ids):
        held[trait.customer_id][trait.name] = trait
    room = {customer_id: MAX_BYTES - sum(map(_size, held[customer_id].values())) for customer_id in customer_ids}
    changed, left_out = dict[tuple[str, str], Trait](), 0
    for customer_id, facts in reports:
        own = held[customer_id]
        for fact in list(_newer(facts, own, erased.get(customer_id))):
            trait = Trait(customer_id, fact.name, orjson.dumps(fact.value).decode(), fact.at or now)
            growth = _size(trait) - (_size(own[fact.name]) if fact.name in own else 0)
            if growth > room[customer_id]:
                left_out += 1
            else:
                room[customer_id] -= growth
                own[fact.name] = changed[customer_id, fact.name] = trait
    profiles.put_traits(connection, changed.values(), now)
    profiles.renew_traits(connection, customer_ids, now)
    return Stored([customer_id for customer_id in customer_ids if held[customer_id]], left_out)


def _newer(facts: Sequence[Fact], held: dict[str, Trait], erased_at: datetime | None) -> Iterator[Fact]:
    """A fact without a time counts as of now, unless the times beside it show that its message is an old one."""
    dated = [(fact.name, fact.at) for fact in facts if fact.at]
    if erased_at and not any(at > erased_at for _, at in dated):
        return
    overtaken = any(name in held and at < held[name].at for name, at in dated)
    for fact in facts:
        if (fact.name not in held or held[fact.name].at < fact.at) if fact.at else not overtaken:
            yield fact


def _size(trait: Trait) -> int:
    return len((trait.name + trait.value).encode()) + BYTES_PER_NAME
