"""Takes events out of all that counts. A voided event keeps its row, so that a retry cannot bring it back."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, FromClause, delete, exists, select

from penchant.domain.events import Voiding
from penchant.storage import late, settling
from penchant.storage.decisions import decisions
from penchant.storage.displays import displays
from penchant.storage.events import STANDING, EventRow, change_events, events, read_events
from penchant.storage.intake import add_events
from penchant.storage.metadata import pages
from penchant.storage.reconciling import gives_back
from penchant.storage.results import stale


def find(connection: Connection, chosen: Voiding) -> list[EventRow]:
    """A person's order that the back end confirmed goes with all its reports, or the page's would stand in for it."""
    own = {events.c.id: chosen.id, events.c.order_id: chosen.order, events.c.type: chosen.type}
    conditions = [STANDING, *(column.in_(values) for column, values in own.items() if values)]
    found = read_events(connection, *conditions, *_of_people_and_time(chosen, events, events.c.at))
    if chosen.session or chosen.visitor or chosen.customer:
        confirmed = {row.order_id for row in found if row.reporter != "browser" and not gives_back(row)}
        for some in pages(confirmed):
            found += read_events(connection, *conditions, events.c.order_id.in_(some))
    return list({row.key: row for row in found}.values())


def find_displays(connection: Connection, chosen: Voiding) -> dict[str, datetime]:
    """The times of the chosen displays that are stored without an event, by their decisions."""
    if chosen.id or chosen.order or (chosen.type and "display" not in chosen.type):
        return {}
    query = select(*displays.c["decision_id", "at"]).join(decisions, decisions.c.id == displays.c.decision_id)
    return dict(connection.execute(query.where(*_of_people_and_time(chosen, decisions, displays.c.at))).all())


def void(connection: Connection, found: Sequence[EventRow], now: datetime) -> set[str]:
    """Returns the customers whose orders changed."""
    settling.exclude_others(connection)
    change_events(connection, [(row, {"voided_at": now}) for row in found])
    late.reopen_for(connection, found, now)
    return settling.settle(connection, {row.order_id for row in found})


def void_displays(connection: Connection, found: dict[str, datetime], now: datetime) -> None:
    for some in pages(found):
        connection.execute(delete(displays).where(displays.c.decision_id.in_(some)))
    stale.reopen(connection, found.values(), now, "traffic")


def void_unseen(connection: Connection, order_ids: Collection[str], now: datetime) -> None:
    """Leaves a voided purchase for each of these orders that has none, since a file of past orders may hold it."""
    for order_id in order_ids:
        if not connection.scalar(select(exists().where(events.c.order_id == order_id, events.c.type == "purchase"))):
            add_events(connection, [EventRow(id=order_id, type="purchase", at=now, received_at=now, voided_at=now)])


def _of_people_and_time(chosen: Voiding, table: FromClause, at: ColumnElement[Any]) -> Iterator[ColumnElement[bool]]:
    people = {"session_id": chosen.session, "visitor_id": chosen.visitor, "customer_id": chosen.customer}
    yield from (table.c[column].in_(ids) for column, ids in people.items() if ids)
    if chosen.since:
        yield at >= chosen.since
    if chosen.until:
        yield at < chosen.until
