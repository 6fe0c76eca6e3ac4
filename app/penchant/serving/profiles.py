"""What is known of a customer, looked up in the hot store and read from the database when it is not there.

Every field is either fixed (a version's value) or a set that only gains later entries (purchases, traits). So a read
from the database and a purchase can race in any order without losing anything, and rebuilding is just reading again.
"""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from operator import itemgetter
from typing import Any

import orjson

from penchant.domain.errors import Unavailable
from penchant.domain.kinds import ProfileColumn
from penchant.serving.sessions import RECENT_PURCHASES
from penchant.storage import past_orders, traits
from penchant.storage import profiles as stored
from penchant.storage.batching import Batcher, in_thread
from penchant.storage.database import Database
from penchant.storage.hot.records import apply, unpack
from penchant.storage.hot.store import Change, Entry, Hold, HotStore, Record, Reply, answered
from penchant.storage.orders import customers_of
from penchant.storage.stepping import stepping_over
from penchant_models.values import Value, fold

HOLD = Hold(seconds=7 * 86_400, max_bytes=256 * 1024)
PURCHASES, COMPLETE, MODEL = "$purchases", "$complete", "model."
IMPORTED, TRAINED = "$imported", "$trained"
"""Each item's last purchase, as JSON, so that only a decision that needs them pays for reading them."""


@dataclass(frozen=True)
class Sources:
    """What profiles are made from, besides the journal."""

    models: Mapping[str, tuple[ProfileColumn, int]]
    """For each live version's tag: where its customers' values are, and its id."""
    files: Mapping[str, int]
    """The id, under its tag, of each live version whose file may have shown what customers bought."""
    imports: int
    """The number of the latest import."""

    @cached_property
    def stamp(self) -> str:
        """A profile that was read under another stamp is read again."""
        return " ".join([str(self.imports), *sorted({*self.models, *self.files})])


@dataclass(slots=True)
class Profile:
    record: Record

    @property
    def purchases(self) -> Sequence[Entry]:
        """When, and the folded item; oldest first."""
        entries: Sequence[Entry] = self.record.get(PURCHASES, ())
        return entries

    def earlier(self, field: str) -> list[Entry]:
        """The `IMPORTED` or `TRAINED` purchases. The item may be `NO_ITEM`, and the time 0 if it is unknown."""
        return [(at, item) for item, at in orjson.loads(self.record.get(field) or "{}").items()]

    def of_model(self, tag: str) -> str | None:
        return self.record.get(MODEL + tag) or None

    def outside(self, group: str) -> dict[str, Value]:
        """The `traits` or `audiences` that were imported or reported, by name."""
        entries = self.record.get(f"${group}")
        values: dict[str, Value] = orjson.loads(entries[-1][1]) if entries else {}
        return values


def is_member(membership: Value, now: float) -> bool:
    """A membership of a reported audience is true, false, or the Unix time at which it lapses."""
    return membership is True or (isinstance(membership, int | float) and membership > now)


def profile_key(customer_id: str) -> str:
    return f"penchant:profile:{customer_id}"


class Profiles:
    def __init__(self, store: HotStore, database: Database) -> None:
        self._store, self._database = store, database
        # Beside the database, a profile is worth its memory only for the length of a visit.
        self._hold = HOLD if store.shared else HOLD._replace(seconds=1800)
        self._misses: Batcher[tuple[str, Sources], Change] = Batcher("The database", self._read_misses)

    def ask(self, customer_id: str) -> asyncio.Future[Reply]:
        return self._store.read(profile_key(customer_id))

    async def complete(
        self, customer_id: str, packed: bytes | None, sources: Sources, deadline: float, *, keep: bool = True
    ) -> tuple[Profile, bool]:
        """The profile from what `ask` gave and, if that lacks anything, the database; and whether it is whole."""
        record = unpack(packed)
        if record.get(COMPLETE) == sources.stamp:
            return Profile(record), True
        change = await self._misses.submit((customer_id, sources), deadline)
        if isinstance(change, Unavailable):
            return Profile(record), False
        if keep:
            self._store.merge(profile_key(customer_id), _replacing_the_outdated(change, record), self._hold)
        return Profile(apply(record, change)), True

    def add_purchase(self, customer_id: str, at: datetime, items: Iterable[Mapping[str, Any]]) -> asyncio.Future[Reply]:
        change = Change(keep={PURCHASES: (RECENT_PURCHASES, _bought(at, items))})
        return self._store.merge(profile_key(customer_id), change, self._hold)

    async def publish(self, customer_ids: Sequence[str], sources: Sources) -> None:
        """Brings these customers' profiles up to date with the database."""
        asked = [self.ask(customer_id) for customer_id in customer_ids]
        changes = await in_thread(read_profiles, self._database, customer_ids, sources)
        writes = []
        for customer_id, old in zip(customer_ids, await answered(asked), strict=True):
            with stepping_over("a profile that cannot be published"):
                change = _replacing_the_outdated(changes[customer_id], unpack(old))
                writes.append(self._store.merge(profile_key(customer_id), change, self._hold))
        await answered(writes)

    async def forget_buyers_of(self, order_ids: Collection[str]) -> None:
        """A profile only gains purchases. So after a refund or a correction it is dropped, to be read afresh."""

        def read() -> set[str]:
            with self._database.read() as connection:
                return customers_of(connection, order_ids)

        if customer_ids := await in_thread(read):
            await self._store.delete(list(map(profile_key, customer_ids)))

    async def close(self) -> None:
        await self._misses.close(0)

    async def _read_misses(self, misses: list[tuple[str, Sources]]) -> list[Change]:
        customer_ids = list({customer_id for customer_id, _ in misses})
        # There are two stamps only in the moment when a server takes up a change.
        changes = {
            stamp: await in_thread(read_profiles, self._database, customer_ids, sources)
            for stamp, sources in {wanted.stamp: wanted for _, wanted in misses}.items()
        }
        return [changes[sources.stamp][customer_id] for customer_id, sources in misses]


def read_profiles(database: Database, customer_ids: Sequence[str], sources: Sources) -> dict[str, Change]:
    """Each customer's whole profile, as the change that makes it."""
    put: dict[str, dict[str, object]] = {customer_id: {COMPLETE: sources.stamp} for customer_id in customer_ids}
    keep: dict[str, dict[str, tuple[int, list[Entry]]]] = {customer_id: {} for customer_id in customer_ids}
    with database.read() as connection:
        for tag, (column, version_id) in sources.models.items():
            values = stored.model_values(connection, column, version_id, customer_ids)
            for customer_id, fields in put.items():
                fields[MODEL + tag] = values.get(customer_id) or ""
        for customer_id, at, items in stored.purchases(connection, customer_ids, RECENT_PURCHASES):
            with stepping_over("a purchase that cannot join its profile"):
                bought_then = _bought(at, items)
                keep[customer_id].setdefault(PURCHASES, (RECENT_PURCHASES, []))[1].extend(bought_then)
        earlier = {
            IMPORTED: past_orders.imported(connection, customer_ids, RECENT_PURCHASES),
            TRAINED: past_orders.trained(connection, list(sources.files.values()), customer_ids),
        }
        for field, bought in earlier.items():
            for customer_id, text in _latest_of_each_item(bought):
                put[customer_id][field] = text
        for customer_id, revision, *texts in traits.as_json(connection, customer_ids):
            for group, text in zip(traits.GROUPS, texts, strict=True):
                keep[customer_id][f"${group}"] = (1, [(revision, text)])
    return {customer_id: Change(put=put[customer_id], keep=keep[customer_id]) for customer_id in customer_ids}


def _bought(at: datetime, items: Iterable[Mapping[str, Any]]) -> list[Entry]:
    lines = items or [{"item": past_orders.NO_ITEM, "quantity": 1}]
    return [(at.timestamp(), fold(line["item"])) for line in lines if line["quantity"] > 0]


def _latest_of_each_item(bought: Iterable[past_orders.Bought]) -> Iterator[tuple[str, str]]:
    latest = defaultdict[str, dict[str, float]](dict)
    for customer_id, item, at in sorted(bought, key=itemgetter(2), reverse=True):
        if len(latest[customer_id]) < RECENT_PURCHASES:
            latest[customer_id].setdefault(fold(item), at)
    return ((customer_id, orjson.dumps(items).decode()) for customer_id, items in latest.items())


def _replacing_the_outdated(change: Change, record: Record) -> Change:
    """Old versions' values and expired traits. `record` must have been read before the database was."""
    return change._replace(drop=[name for name in record if name != PURCHASES and name not in change.keep])
