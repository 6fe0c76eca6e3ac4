"""Exports or erases a customer or a visitor, wherever they are held."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from itertools import chain
from typing import Any

from sqlalchemy import Connection

from penchant.domain.people import UNMISTAKABLE_LENGTH, Dossier, Erased, HotKeys, IdKind, checked_id, former_spellings
from penchant.operations import hot_state
from penchant.operations.installation import Installation
from penchant.operations.jobs import mentions
from penchant.serving.erased import keys_of, without_customers
from penchant.storage import jobs, site
from penchant.storage import uploads as stored_uploads
from penchant.storage.privacy import erasure, person_search
from penchant.storage.privacy.person import Person
from penchant.storage.privacy.sqlite_wipe import wipe_deleted
from penchant_models.values import as_id

MOST_ROUNDS = 3


def export(installation: Installation, kind: IdKind, person_id: str) -> Dossier:
    from penchant.storage.privacy import version_rows

    person_id, rows = checked_id(person_id), defaultdict[str, list[dict[str, Any]]](list)
    with installation.database.read() as connection:
        found = [person_search.find(connection, kind, one) for one in _spellings(connection, kind, [person_id])]
        keys = _hot_keys(connection, found)
        for table, row, _ in chain.from_iterable(person.rows for person in found):
            rows[table.name].append(row)
        for row in version_rows.rows_of(connection, _ids_in_models(found)):
            rows["model_rows"].append(row)
        erased_at = erasure.erased_at(connection, [person_id], kind).get(person_id)
    keys = keys if kind == "customer" else without_customers(keys)
    held = hot_state.recall(installation, keys)
    with installation.database.write() as connection:
        installation.log(connection, "export", f"a {kind}")
    return Dossier(kind=kind, id=person_id, erased_at=erased_at, rows=rows, hot_state=held, hot_keys=keys)


def erase(installation: Installation, kind: IdKind, ids: Sequence[str], asked_at: datetime | None = None) -> Erased:
    """Safe to repeat, and to be repeated if it fails. Blocks, and imports Polars: a server calls it apart.

    If a request from `asked_at` has been carried out before, what came after that time stays.
    """
    from penchant.storage.privacy import version_rows

    ids, database = list(dict.fromkeys(map(checked_id, ids))), installation.database
    hot_state.check(installation)
    with database.read() as connection:
        earlier = erasure.erased_at(connection, ids, kind) if asked_at else {}
        limits = {
            one: at if asked_at and (at := earlier.get(as_id(one))) and at >= asked_at else None
            for one in _spellings(connection, kind, ids)
        }
        found = [person_search.find(connection, kind, one, limit) for one, limit in limits.items()]
    # The hashes come first, so that a training that ends meanwhile either sees them or has its draft seen. The
    # journal comes last, since it holds the links that a second try would need.
    with database.write() as connection:
        _record(installation, connection, found, limits.values())
    doomed = _ids_in_models(found)
    counts = Counter(model_rows=version_rows.remove(database, lambda _: doomed, installation.now()))
    everyone = {one for person in found for theirs in person.ids.values() for one in theirs}
    dropped = _erase_in_jobs(installation, doomed | set(ids))
    counts += _erase_rows_and_hot_state(installation, kind, limits)
    with database.write() as connection:
        installation.log(connection, "erase", f"a {kind}" if len(ids) == 1 else f"{len(ids):,} {kind}s")
    if counts or dropped or not asked_at:
        wipe_deleted(database, everyone)
    return Erased(
        rows=dict(sorted(counts.items())),
        sessions=sum(len(person.ids["session"] | person.shared_sessions) for person in found),
        visitors=sum(len(person.ids["visitor"]) for person in found),
        shared_devices=sum(len(person.shared_devices) for person in found),
        uploads=dropped,
    )


def _spellings(connection: Connection, kind: IdKind, ids: list[str]) -> list[str]:
    """The ids, and those of their former spellings under which rows are stored."""
    former = chain.from_iterable(map(former_spellings, ids))
    return ids + [spelling for spelling in former if person_search.find(connection, kind, spelling).rows]


def _erase_rows_and_hot_state(
    installation: Installation, kind: IdKind, limits: dict[str, datetime | None]
) -> Counter[str]:
    """The hot store is cleared before the rows go, while they show its keys, and after, as a request may refill it.

    Such a request also journals what it was shown, which the next round removes.
    """
    counts = Counter[str]()
    for attempt in range(MOST_ROUNDS):
        with installation.database.read() as connection:
            found = [person_search.find(connection, kind, one, limit) for one, limit in limits.items()]
            keys = _hot_keys(connection, found)
        if attempt and not any(person.rows or person.borrowed for person in found):
            break
        hot_state.forget(installation, keys)
        for person, limit in zip(found, limits.values(), strict=True):
            with installation.database.write() as connection:
                _record(installation, connection, [person], [limit])
                counts += person_search.remove(connection, person)
        hot_state.forget(installation, keys)
    return counts


def _record(
    installation: Installation, connection: Connection, found: Sequence[Person], limits: Collection[datetime | None]
) -> None:
    for person, limit in zip(found, limits, strict=True):
        if limit is None:
            erasure.record(connection, person.ids, installation.now())


def _hot_keys(connection: Connection, found: Sequence[Person]) -> HotKeys:
    placements, keys = list(site.placements.all(connection)), dict[str, str | None]()
    for person in found:
        # A session that two of them shared goes whoever owns it now.
        keys |= {key: None if key in keys else owner for key, owner in keys_of(person, placements).items()}
    return keys


def _ids_in_models(found: Sequence[Person]) -> set[str]:
    """A model may have been given visitors or sessions as its customers."""
    every = ((kind, one) for person in found for kind, ids in person.ids.items() for one in ids)
    return {one for kind, one in every if kind == "customer" or len(one) >= UNMISTAKABLE_LENGTH}


def _erase_in_jobs(installation: Installation, ids: Collection[str]) -> int:
    """Blanks the messages that quote an id, and deletes and counts the uploads that may hold one."""
    with installation.database.write() as connection:
        jobs.blank_messages(
            connection, lambda text: mentions.quotes(text, ids), "The message was removed when a person was erased."
        )
        kept = list(stored_uploads.sizes(connection))
    doomed = [upload_id for upload_id in kept if mentions.may_hold(installation, upload_id, ids)]
    for upload_id in doomed:
        stored_uploads.remove(installation.database, upload_id)
    return len(doomed)
