"""Adds up decisions, sessions, displays and clicks by hour and group.

Nearly all the cost would lie in reading each decision's JSON. But decisions come in few forms: two of one form differ
only in what results ignore, such as which items were offered. So the journal gives just the form of each decision,
the counting is done by form, and only one decision of each form is read whole, to learn its groups.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import timedelta
from functools import cache, lru_cache
from typing import Any, TypeAlias

import orjson
from sqlalchemy import ColumnElement, Connection, FromClause, Integer, Select, Text, cast, column, func, select, table

from penchant.domain.decision_ids import first_id_at
from penchant.storage.decisions import decisions
from penchant.storage.displays import displays
from penchant.storage.events import STANDING, events
from penchant.storage.metadata import pages, parent_of
from penchant.storage.results.credits import CLOCKS_APART, trails
from penchant.storage.results.groups import Group, read_made, sources_of
from penchant.storage.results.sums import Period, Sums, hour_of
from penchant.storage.stepping import stepping_over
from penchant_models.values import item_key

_Act: TypeAlias = tuple[int, str]
"""An hour, and the id of a decision that was displayed or clicked in it."""


def add_traffic(connection: Connection, period: Period, sums: Sums) -> None:
    """A session counts at its first decision in a group. A decision counts as displayed or clicked once an hour."""
    start, (rows, form) = hour_of(period.start), _forms(connection.dialect.name)
    theirs = rows.c.session_id.in_(select(rows.c.session_id).where(period.holds(rows.c.at)).correlate(None))
    query = select(rows.c.id, form, _hour(connection, rows.c.at), rows.c.session_id, rows.c.displayed)
    found = _tuples(connection, query.where(theirs, rows.c.at < period.end))
    form_of: dict[str, str] = {row[0]: row[1] for row in found}
    shown = _displays(connection, period)
    shown.update((row[2], row[0]) for row in found if row[4] and row[2] >= start)
    clicked = _acts(connection, period, "click")
    for some in pages(
        {decision_id for acts in (shown, clicked) for _, decision_id in acts if decision_id not in form_of}
    ):
        form_of |= dict(connection.execute(select(rows.c.id, form).where(rows.c.id.in_(some))).all())
    groups_of = _groups_by_form(connection, form_of)

    placed = [(row[2], groups_of[row[1]]) for row in found]
    counts = {
        "decisions": Counter(placed),
        "sessions": _first_visits(zip([row[3] for row in found], placed, strict=True)),
        "displays": Counter((hour, groups_of[form_of[one]]) for hour, one in shown if one in form_of),
        "clicks": Counter((hour, groups_of[form_of[one]]) for hour, one in clicked if one in form_of),
    }
    for figure, counted in counts.items():
        for (hour, groups), count in counted.items():
            for group in groups if hour >= start else ():
                if figure != "clicks" or group[0] != "source":  # a click is on one offer, not on all
                    sums[hour, group][figure] += count
    for hour, _, source in set(_clicked_offers(connection, period)):
        sums[hour, source]["clicks"] += 1


def _tuples(connection: Connection, query: Select[*tuple[Any, ...]]) -> list[Any]:
    """The driver's own rows, which cost a third of SQLAlchemy's. Only text and numbers come as they should."""
    with connection.execute(query) as result:
        return list(result.cursor.fetchall())


@cache
def _forms(dialect: str) -> tuple[FromClause, ColumnElement[str]]:
    """The table of decisions, and a text that those of one form share."""
    rows: FromClause = decisions
    if dialect == "sqlite":
        offers = func.json_each(decisions.c.offers).table_valued("value")
        sources = select(func.json_group_array(func.json_extract(offers.c.value, "$.source"))).scalar_subquery()
        return rows, func.json_array(*rows.c["placement", "experience", "segment", "segments"], sources, type_=Text)
    # Postgres keeps the segments and the offers' sources in a decision's shape. One from before shapes stands alone.
    rows = table(parent_of(decisions), column("shape"), *(column(one.name, one.type) for one in decisions.c))
    shape = func.coalesce(cast(rows.c.shape, Text), rows.c.id)
    return rows, func.concat(
        shape, *(part for name in ("placement", "experience", "segment") for part in ("\n", rows.c[name]))
    )


def _hour(connection: Connection, at: ColumnElement[Any]) -> ColumnElement[int]:
    if connection.dialect.name == "sqlite":
        return cast(func.strftime("%s", func.substr(at, 1, 19)), Integer) // 3600
    return cast(func.floor(func.date_part("epoch", at) / 3600), Integer)


def _groups_by_form(connection: Connection, form_of: dict[str, str]) -> dict[str, frozenset[Group]]:
    """Equal sets are one object, which remembers its hash and is found equal to itself at once."""
    found, known = dict[str, frozenset[Group]](), dict[frozenset[Group], frozenset[Group]]()
    for some in pages({form: decision_id for decision_id, form in form_of.items()}.values()):
        for decision in read_made(connection, decisions.c.id.in_(some)):
            groups = frozenset((*decision.groups, *decision.sources.values()))
            found[form_of[decision.id]] = known.setdefault(groups, groups)
    return found


def _first_visits(visits: Iterator[tuple[str, tuple[int, frozenset[Group]]]]) -> Counter[tuple[int, frozenset[Group]]]:
    """How many sessions had their first decision in just these groups in this hour."""
    sessions = defaultdict[str, set[tuple[int, frozenset[Group]]]](set)
    for session_id, visit in visits:
        sessions[session_id].add(visit)
    firsts = Counter[tuple[int, frozenset[Group]]]()
    for own, count in Counter(map(frozenset, sessions.values())).items():
        met = set[Group]()
        for hour, groups in sorted(own, key=lambda visit: visit[0]):
            firsts[hour, groups if met.isdisjoint(groups) else groups - met] += count
            met |= groups
    return firsts


def _displays(connection: Connection, period: Period) -> set[_Act]:
    """The table of displays has no index of time, but holds none that came over a day after its decision."""
    first, last = (first_id_at(at.timestamp()) for at in (period.start - timedelta(days=1), period.end + CLOCKS_APART))
    query = select(_hour(connection, displays.c.at), displays.c.decision_id)
    plain = _tuples(connection, query.where(displays.c.decision_id.between(first, last), period.holds(displays.c.at)))
    return _acts(connection, period, "display").union(plain)


def _acts(connection: Connection, period: Period, event_type: str) -> set[_Act]:
    query = select(_hour(connection, events.c.at), events.c.decision_id).where(events.c.decision_id.is_not(None))
    return set(_tuples(connection, query.where(events.c.type == event_type, period.holds(events.c.at), STANDING)))


def _clicked_offers(connection: Connection, period: Period) -> Iterator[tuple[int, str, Group]]:
    """A clicked item goes to its source in the decision named, or else in the last of the session that offered it."""
    items, offers = cast(events.c["items"], Text), cast(decisions.c.offers, Text)
    query: Select[*tuple[Any, ...]] = select(
        *events.c["at", "session_id"], items, *decisions.c["id", "placement"], offers
    )
    query = query.outerjoin_from(events, decisions, decisions.c.id == events.c.decision_id)
    query = query.where(events.c.type == "click", period.holds(events.c.at), STANDING, items != "[]")
    elsewhere = []
    for at, session_id, lines, decision_id, placement, offered in connection.execute(query).all():
        sources = sources_of(placement or "", offered or "[]")
        for item in _items(lines):
            if item in sources:
                yield hour_of(at), decision_id, sources[item]
            else:
                elsewhere.append((at, session_id, item))
    theirs = trails(connection, "session_id", {session_id for _, session_id, _ in elsewhere})
    for at, session_id, item in elsewhere:
        if session_id in theirs and (last := theirs[session_id].last_made(at, item)):
            yield hour_of(at), last.id, last.sources[item]


@lru_cache(1024)
def _items(lines: str) -> tuple[str, ...]:
    with stepping_over("a click's items"):
        return tuple(item_key(line["item"]) for line in orjson.loads(lines))
    return ()
