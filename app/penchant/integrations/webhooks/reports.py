"""Stores what audience tools report of customers, in whatever order the reports arrive."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import starmap
from typing import NamedTuple

import orjson
from sqlalchemy import Connection

from penchant.integrations.webhooks.news import Fact, Report
from penchant.serving.profiles import HOLD
from penchant.storage import traits
from penchant.storage.privacy import erasure
from penchant.storage.traits import Trait

MAX_BYTES = HOLD.max_bytes // 2
"""The limit on a customer's traits and audiences. A profile that outgrew the hot store would miss its changes."""
BYTES_PER_NAME = 24


class Stored(NamedTuple):
    customer_ids: list[str]
    """The customers whose profile may have to follow."""
    left_out: int
    """Facts for which a profile had no room."""
    too_old: int
    """Reports from before their customer's erasure."""


def store(connection: Connection, reports: Sequence[Report], now: datetime) -> Stored:
    erased = erasure.erased_at(connection, {report.customer_id for report in reports}, "customer")
    given = len(reports)
    reports = [report for report in reports if _follows(report, erased.get(report.customer_id))]
    held, left_out = traits.hold(connection, {report.customer_id for report in reports}, now), 0
    room = {customer_id: MAX_BYTES - sum(starmap(_size, own.items())) for customer_id, own in held.items()}
    for customer_id, facts in reports:
        own = held[customer_id]
        for name, value, at in list(_newer(facts, own)):
            trait = Trait(value, at or now)
            growth = _size(name, trait) - (_size(name, own[name]) if name in own else 0)
            if growth > room[customer_id]:
                left_out += 1
            else:
                room[customer_id] -= growth
                own[name] = trait
    traits.put(connection, held)
    return Stored([customer_id for customer_id, own in held.items() if own], left_out, given - len(reports))


def _follows(report: Report, erased_at: datetime | None) -> bool:
    return erased_at is None or any(fact.at and fact.at > erased_at for fact in report.facts)


def _newer(facts: Sequence[Fact], held: dict[str, Trait]) -> Iterator[Fact]:
    """A fact without a time counts as of now, unless the times beside it show that its message is an old one."""
    overtaken = any(name in held and at < held[name].at for name, _, at in facts if at)
    for fact in facts:
        if (fact.name not in held or _replaces(fact, held[fact.name])) if fact.at else not overtaken:
            yield fact


def _replaces(fact: Fact, held: Trait) -> bool:
    """A membership that is renewed keeps its time of qualification, and only lapses later."""
    if fact.at == held.at and fact.name.startswith("audiences.") and isinstance(fact.value, float):
        return held.value is True or (isinstance(held.value, float) and held.value < fact.value)
    return fact.at is not None and held.at < fact.at


def _size(name: str, trait: Trait) -> int:
    return len(name.encode() + orjson.dumps(trait.value)) + BYTES_PER_NAME
