"""Takes erased people out of the hot store, and out of decisions that have not reached the database yet."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime

import orjson

from penchant.domain.people import ID_COLUMNS, HotKeys
from penchant.serving.arms import arms_key
from penchant.serving.caps import counts_key
from penchant.serving.profiles import profile_key
from penchant.serving.sessions import session_key, session_keys
from penchant.storage.batching import in_thread
from penchant.storage.database import Database
from penchant.storage.decisions import decisions
from penchant.storage.exposures import exposures
from penchant.storage.hot.records import unpack
from penchant.storage.hot.store import OWNER, HotStore, Record, answered
from penchant.storage.privacy import erasure
from penchant.storage.privacy.person import JOURNAL, Found, Person, with_owners

_CUSTOMERS_KEY = re.compile("penchant:(profile:|offered:[^/]+/c:)")


def keys_of(person: Person, placements: Iterable[str] = ()) -> HotKeys:
    """Offer counts can outlast the journal, so they are looked for at all `placements` too."""
    customers, keys = person.ids["customer"], dict[str, str | None]()
    for placement in placements:
        keys |= {counts_key(placement, None, None, customer_id): None for customer_id in customers}
        keys |= {counts_key(placement, None, visitor_id, None): None for visitor_id in person.ids["visitor"]}
    for table, row, owner in person.rows:
        if table in JOURNAL and (session_id := row["session_id"]):
            keys |= dict.fromkeys(session_keys(session_id, owner))
            if session_id in person.shared_sessions:
                keys[session_key(session_id)] = owner
        # What was offered on a shared device before anyone signed in is counted for all who use it.
        communal = customers and not row.get("customer_id") and row.get("visitor_id") in person.shared_devices
        if table is decisions and row["placement"] and not communal:
            keys[counts_key(row["placement"], row["session_id"], row["visitor_id"], row["customer_id"])] = None
        if table is exposures or (row.get("experiment") and row["visitor_id"] not in person.shared_devices):
            keys[arms_key(row["visitor_id"])] = None
    # The profile of a visitor's customer is read afresh, without the purchases that went.
    return keys | dict.fromkeys(map(profile_key, customers | {found.owner for found in person.rows if found.owner}))


def without_customers(keys: HotKeys) -> HotKeys:
    """For a visitor's export: a customer's profile and offer counts also tell what they did on other devices."""
    return {key: owner for key, owner in keys.items() if not _CUSTOMERS_KEY.match(key)}


async def recall(hot: HotStore, keys: HotKeys) -> dict[str, Record]:
    """The records under those keys that are there and are this person's."""
    records = map(unpack, await answered([hot.read(key) for key in keys]))
    return {
        key: record
        for (key, owner), record in zip(keys.items(), records, strict=True)
        if record and owner in (None, record.get(OWNER, owner))
    }


async def forget(hot: HotStore, keys: HotKeys) -> None:
    contested: HotKeys = {key: owner for key, owner in keys.items() if owner}
    await hot.delete([*(keys.keys() - contested.keys()), *await recall(hot, contested)])


async def forget_all(hot: HotStore) -> None:
    async for keys in hot.scan():
        await hot.delete(keys)


async def follow_notices(hot: HotStore, database: Database) -> None:
    """Does what other processes have asked of this one's memory, and tells them so."""

    def read() -> dict[str, erasure.Hashed[str | None] | None]:
        with database.read() as connection:
            return erasure.notices(connection)

    def confirm() -> None:
        with database.write() as connection:
            erasure.withdraw_notices(connection, notices)

    if not hot.shared and (notices := await in_thread(read)):
        for hashed in notices.values():
            await (forget_all(hot) if hashed is None else _forget_hashed(hot, hashed))
        await in_thread(confirm)


async def _forget_hashed(hot: HotStore, hashed: erasure.Hashed[str | None]) -> None:
    async for keys in hot.scan():
        for key, owner_digest in hashed.among(keys):
            owner = unpack(await hot.get(key)).get(OWNER) if owner_digest else None
            if owner is None or any(erasure.digest(secret, owner) == owner_digest for secret in hashed.secrets):
                await hot.delete([key])


async def in_backlog(hot: HotStore, database: Database, rows: Sequence[bytes]) -> set[bytes]:
    """The waiting decisions of people who have been erased since. No erasure could see them, or their sessions."""
    doomed = await in_thread(_made_before_erasure, database, rows)
    if doomed:
        await forget(hot, keys_of(Person(rows=doomed)))
    return {found.row["encoded"] for found in doomed}


def _made_before_erasure(database: Database, rows: Sequence[bytes]) -> list[Found]:
    with database.read() as connection:
        ledger = erasure.ledger(connection, since=_decoded(rows[0]).row["at"])
    if not ledger:
        return []
    waiting = with_owners(map(_decoded, rows))
    doomed = {}
    for kind, column in ID_COLUMNS.items():
        ids = [found.owner if kind == "customer" else found.row[column] for found in waiting]
        erased = ledger.erased(kind, set(filter(None, ids)))
        for person_id, found in zip(ids, waiting, strict=True):
            if person_id in erased and found.row["at"] <= erased[person_id]:
                doomed[found.row["id"]] = found
    return list(doomed.values())


def _decoded(encoded: bytes) -> Found:
    row = orjson.loads(encoded)
    return Found(decisions, row | {"at": datetime.fromisoformat(row["at"]), "encoded": encoded})
