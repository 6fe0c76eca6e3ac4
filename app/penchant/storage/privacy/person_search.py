"""Finds the rows that are one person's, in every table that has a column of ids.

A device on which only one customer was ever seen is that customer's. On a device that several share, each has only
their own sessions, and the visitor has what is left.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, Table, bindparam, delete, func, select, union, update

from penchant.domain.experiments import HOLDBACK, TEST
from penchant.domain.people import ID_COLUMNS, UNMISTAKABLE_LENGTH, IdKind
from penchant.storage import decision_shapes, settling, traits
from penchant.storage.decisions import decisions
from penchant.storage.displays import displays
from penchant.storage.events import events
from penchant.storage.exposures import exposures
from penchant.storage.metadata import IDS_AT_ONCE, pages
from penchant.storage.models import belongs_to_version, model_versions
from penchant.storage.orders import orders
from penchant.storage.privacy.person import JOURNAL, Found, Person, with_owners
from penchant.storage.schema import metadata


def find(connection: Connection, kind: IdKind, person_id: str, before: datetime | None = None) -> Person:
    """Finds a person's ids and rows. With `before`, rows that are dated later are left out."""
    person, seen = Person(), _journal_around(connection, kind, person_id)
    person.ids[kind].add(person_id)
    if kind == "customer":
        seen = _follow_customer(connection, person, person_id, seen)
    elif kind == "visitor":
        _follow_visitor(person, person_id, seen)
    else:
        person.rows = [found for found in seen if found.owner is None]
    theirs = set(map(_address, person.rows))
    sessions = _values(person.rows, "session_id")
    person.shared_sessions = sessions & _values((one for one in seen if _address(one) not in theirs), "session_id")
    person.ids["session"] |= sessions - person.shared_sessions
    more = [*_displays(connection, person), *_exposures(connection, person), *_elsewhere(connection, person)]
    person.rows = [found for found in _each_once(person.rows + more) if _is_before(found, before)]
    person.borrowed = [found for found in person.borrowed if _is_before(found, before)]
    return person


def remove(connection: Connection, person: Person) -> Counter[str]:
    """How many rows went, by table. Orders are worked out again from the events that are left."""
    order_ids = {found.row["order_id"] for found in person.rows + person.borrowed if found.table is events} - {None}
    if order_ids:
        settling.exclude_others(connection)
    with decision_shapes.erasing(connection, _decision_ids(person)):
        for table in dict.fromkeys(found.table for found in person.rows + person.borrowed):
            one_row = [column == bindparam(f"its_{column.name}") for column in table.primary_key]
            if keys := _keys(person.rows, table):
                connection.execute(delete(table).where(*one_row), keys)
            if keys := _keys(person.borrowed, table):
                connection.execute(update(table).where(*one_row).values(visitor_id=None), keys)
    _drop_lone_refunds(connection, order_ids)
    settling.settle(connection, order_ids)
    return Counter(found.table.name for found in person.rows)


def _drop_lone_refunds(connection: Connection, order_ids: Collection[str]) -> None:
    """A refund may name nobody, and goes with its order."""
    for some in pages(order_ids):
        sold = select(events.c.order_id).where(events.c.order_id.in_(some), events.c.type == "purchase").correlate(None)
        connection.execute(delete(events).where(events.c.order_id.in_(some), events.c.order_id.not_in(sold)))


def every_id(connection: Connection, kind: IdKind) -> Iterator[Sequence[str]]:
    """Pages of all the ids of a kind. One that is in several tables comes several times."""
    for table in metadata.sorted_tables:
        if (column := table.c.get(ID_COLUMNS[kind])) is not None:
            query = select(column).where(column.is_not(None)).distinct()
            yield from connection.scalars(query, execution_options={"yield_per": IDS_AT_ONCE}).partitions()


def _journal_around(connection: Connection, kind: IdKind, person_id: str) -> list[Found]:
    """The rows that have the id, and all the others of their sessions."""
    column = ID_COLUMNS[kind]
    sessions = union(*(select(table.c.session_id).where(table.c[column] == person_id) for table in JOURNAL))
    found = [one for table in JOURNAL for one in _select(connection, table, table.c.session_id.in_(sessions))]
    named = _select(connection, events, events.c[column] == person_id)
    return with_owners(found + [one for one in named if one.row["session_id"] is None])


def _follow_customer(connection: Connection, person: Person, customer_id: str, seen: list[Found]) -> list[Found]:
    """Returns every row that was looked at."""
    person.rows = [found for found in seen if found.owner == customer_id]
    devices = _values(person.rows, "visitor_id")
    for visitor_id in devices | {customer_id}:
        around = _journal_around(connection, "visitor", visitor_id)
        on_device = _on_device(around, visitor_id)
        if not on_device or (visitor_id not in devices and not _is_namesake(visitor_id, on_device)):
            continue
        if {found.owner for found in on_device} <= {None, customer_id}:
            person.ids["visitor"].add(visitor_id)
            person.rows += on_device
            seen += around
        else:
            person.shared_devices.add(visitor_id)
    return seen


def _is_namesake(visitor_id: str, on_device: list[Found]) -> bool:
    """Whether this visitor is the customer of the same id. On Target's paths, a customer's id may name the visitor."""
    return len(visitor_id) >= UNMISTAKABLE_LENGTH or any(found.row["visitor_is_customer"] for found in on_device)


def _follow_visitor(person: Person, visitor_id: str, seen: list[Found]) -> None:
    on_device = _on_device(seen, visitor_id)
    if len({found.owner for found in on_device} - {None}) > 1:
        person.shared_devices.add(visitor_id)
    for found in on_device:
        # A customer's event without a session came from the back end, and was only matched to their last device.
        if found.owner is None or (found.row["session_id"] and not person.shared_devices):
            person.rows.append(found)
        elif found.row["visitor_id"]:
            person.borrowed.append(found)


def _on_device(seen: list[Found], visitor_id: str) -> list[Found]:
    return [found for found in seen if found.row["visitor_id"] in (None, visitor_id)]


def _decision_ids(person: Person) -> set[str]:
    return _values((found for found in person.rows if found.table is decisions), "id")


def _displays(connection: Connection, person: Person) -> Iterator[Found]:
    for ids in pages(_decision_ids(person)):
        yield from _select(connection, displays, displays.c.decision_id.in_(ids))


def _exposures(connection: Connection, person: Person) -> Iterator[Found]:
    """An exposure holds the segment and value of whoever was there, so on a shared device it goes with the decision."""
    last = connection.scalar(select(func.max(exposures.c.experiment_id))) or 0
    by_key = exposures.c.experiment_id.in_(range(last + 1)), exposures.c.phase.in_([TEST, HOLDBACK])
    made = {(row["visitor_id"], row["at"]) for table, row, _ in person.rows if table is decisions}
    for ids in pages(person.ids["visitor"] | person.shared_devices):
        for found in _select(connection, exposures, *by_key, exposures.c.visitor_id.in_(ids)):
            if found.row["visitor_id"] in person.ids["visitor"] or (found.row["visitor_id"], found.row["at"]) in made:
                yield found


def _elsewhere(connection: Connection, person: Person) -> Iterator[Found]:
    for table in metadata.sorted_tables:
        if table in (*JOURNAL, exposures, orders):
            continue
        # The key of a version's table begins with the version.
        by_key = [table.c.version_id.in_(select(model_versions.c.id))] if belongs_to_version(table) else []
        for kind, column in ID_COLUMNS.items():
            for ids in pages(person.ids[kind]) if column in table.c else ():
                yield from _select(connection, table, *by_key, table.c[column].in_(ids))


def _select(connection: Connection, table: Table, *conditions: ColumnElement[bool]) -> list[Found]:
    rows = connection.execute(select(table).where(*conditions))
    names = list(map(str, rows.keys()))
    return [Found(table, dict(zip(names, row, strict=True))) for row in rows]


def _is_before(found: Found, moment: datetime | None) -> bool:
    dated = found.row.get("at") or found.row.get("created_at")
    if found.table is traits.customer_traits:
        dated = traits.earliest(found.row)
    return moment is None or dated is None or dated <= moment


def _address(found: Found) -> tuple[object, ...]:
    return found.table.name, *(found.row[column.name] for column in found.table.primary_key)


def _each_once(rows: Iterable[Found]) -> Iterable[Found]:
    return {_address(found): found for found in rows}.values()


def _keys(rows: Iterable[Found], table: Table) -> list[dict[str, object]]:
    own = (found.row for found in rows if found.table is table)
    return [{f"its_{column.name}": row[column.name] for column in table.primary_key} for row in own]


def _values(rows: Iterable[Found], column: str) -> set[str]:
    return {value for found in rows if (value := found.row[column]) is not None}
