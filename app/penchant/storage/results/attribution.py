"""Ties events to the decisions that they followed, and adds them up, all in SQL."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any, Literal, NamedTuple

from sqlalchemy import (
    JSON,
    Column,
    ColumnElement,
    CompoundSelect,
    Connection,
    FromClause,
    Select,
    Subquery,
    Text,
    case,
    cast,
    func,
    literal,
    null,
    select,
    true,
    type_coerce,
    union_all,
)

from penchant.storage.decisions import decisions
from penchant.storage.events import events

Grouping = Literal["placement", "experience", "segment", "source"]
FIGURES = ("decisions", "sessions", "displays", "clicks", "conversions", "revenue")
Tally = dict[tuple[str, str, str], Counter[str]]
"""Figures by hour (`2027-01-31 23`, in UTC), placement and name. Empty text stands for no placement or no name."""


class Period(NamedTuple):
    start: datetime
    end: datetime

    def holds(self, moment: ColumnElement[datetime]) -> ColumnElement[bool]:
        return (moment >= self.start) & (moment < self.end)


def tally(connection: Connection, grouping: Grouping, period: Period) -> Tally:
    """Everything counts in the hour in which it reached Penchant, so an hour that is over never changes."""
    source: FromClause
    if grouping == "source":
        offer, offered = _elements(connection, decisions.c.offers)
        source, group = decisions.join(offered, true()), offer["source"].as_string()
        credits = _credits_of_offers(connection, period)
    else:
        source, group = decisions, decisions.c[grouping]
        credits = _credits_of_decisions(period, group)
    made = select(decisions.c.placement, group.label("name")).select_from(source)
    in_period = period.holds(decisions.c.at)

    # A session counts once, at its first decision in the group, even if that came before the period.
    theirs = decisions.c.session_id.in_(select(decisions.c.session_id).where(in_period).correlate(None))
    visits = made.add_columns(decisions.c.session_id, decisions.c.at).where(theirs).subquery().c
    first = func.min(visits.at)
    sessions = select(visits.placement, visits.name, first.label("at")).having(period.holds(first))

    at_once = made.add_columns(decisions.c.at, decisions.c.id, null(), literal("display"), null())
    queries: list[tuple[Select[Any] | CompoundSelect[Any], _Figures]] = [
        (made.add_columns(decisions.c.at, decisions.c.id).where(in_period), lambda c: {"decisions": _distinct(c.id)}),
        (sessions.group_by(visits.placement, visits.name, visits.session_id), lambda _: {"sessions": func.count()}),
        (union_all(credits, at_once.where(in_period, decisions.c.displayed)), _outcomes),
    ]
    found: Tally = defaultdict(Counter)
    for rows, figures in queries:
        for hour, placement, name, sums in _by_hour(connection, rows.subquery(), figures):
            found[hour, placement or "", name or ""].update(sums)
    return found


_Figures = Callable[[Any], dict[str, ColumnElement[Any]]]


def _by_hour(connection: Connection, rows: Subquery, figures: _Figures) -> Iterator[tuple[Any, ...]]:
    if connection.dialect.name == "sqlite":
        hour = func.substr(rows.c.at, 1, 13, type_=Text)
    else:
        hour = func.to_char(func.timezone("UTC", rows.c.at), "YYYY-MM-DD HH24")
    dated = select(hour.label("hour"), rows).subquery().c
    keys, sums = (dated.hour, dated.placement, dated.name), figures(dated)
    for row in connection.execute(select(*keys, *sums.values()).group_by(*keys)):
        yield *row[:3], dict(zip(sums, row[3:], strict=True))


def _outcomes(credit: Any) -> dict[str, ColumnElement[Any]]:
    bought = credit.type == "purchase"
    return {
        "displays": _distinct(case((credit.type == "display", credit.decision_id))),
        "clicks": _distinct(case((credit.type == "click", credit.decision_id))),
        "conversions": _distinct(case((bought & (func.coalesce(credit.value, 0) >= 0), credit.event))),
        "revenue": func.coalesce(func.sum(case((bought, credit.value))), 0.0),
    }


def _distinct(values: ColumnElement[Any]) -> ColumnElement[int]:
    return func.count(values.distinct())


def _received(period: Period, *types: str) -> ColumnElement[bool]:
    return events.c.type.in_(types) & period.holds(events.c.received_at)


def _credit(name: ColumnElement[Any], value: ColumnElement[Any]) -> Select[Any]:
    return select(
        decisions.c.placement,
        name.label("name"),
        events.c.received_at.label("at"),
        decisions.c.id.label("decision_id"),
        (events.c.caller + " " + events.c.id).label("event"),
        events.c.type,
        value.label("value"),
    )


def _credits_of_decisions(period: Period, group: ColumnElement[Any]) -> Select[Any]:
    """A purchase that names no decision goes to its session's last clicked one, or else to its last one."""
    click, earlier = events.alias(), decisions.alias()
    last_clicked = (
        select(click.c.decision_id)
        .where(click.c.session_id == events.c.session_id, click.c.type == "click", click.c.at <= events.c.at)
        .where(click.c.decision_id.is_not(None))
        .order_by(click.c.at.desc())
    )
    last_made = (
        select(earlier.c.id)
        .where(earlier.c.session_id == events.c.session_id, earlier.c.at <= events.c.received_at)
        .order_by(earlier.c.at.desc())
    )
    guesses = [query.limit(1).correlate(events).scalar_subquery() for query in (last_clicked, last_made)]
    owner = func.coalesce(events.c.decision_id, case((events.c.type == "purchase", func.coalesce(*guesses))))
    credits = _credit(group, events.c.value).join_from(events, decisions, decisions.c.id == owner)
    return credits.where(_received(period, "display", "click", "purchase"))


def _credits_of_offers(connection: Connection, period: Period) -> Select[Any]:
    """A clicked or bought item goes to the source that last offered it in the session, with its own revenue only."""
    offer, offers = _elements(connection, decisions.c.offers)
    line, lines = _elements(connection, events.c["items"])
    source, item = offer["source"].as_string(), func.lower(line["item"].as_string())
    named = decisions.c.id == events.c.decision_id
    displays = _credit(source, events.c.value).join_from(events, decisions, named).join(offers, true())

    preference = (case((named, 0), else_=1), decisions.c.at.desc())
    candidates = (
        _credit(source, line["quantity"].as_float() * line["price"].as_float())
        .add_columns(
            func.dense_rank()
            .over(partition_by=(events.c.caller, events.c.id, item), order_by=preference)
            .label("rank"),
        )
        .join_from(events, decisions, named | (decisions.c.session_id == events.c.session_id))
        .join(lines, true())
        .join(offers, func.lower(offer["item"].as_string()) == item)
        .where(_received(period, "click", "purchase"), decisions.c.at <= events.c.received_at)
        .subquery()
    )
    bought = select(*list(candidates.c)[:-1]).where(candidates.c.rank == 1)
    return select(union_all(displays.where(_received(period, "display")), bought).subquery())


def _elements(connection: Connection, array: ColumnElement[Any]) -> tuple[ColumnElement[Any], FromClause]:
    """An element of a JSON array, and the table of them."""
    unnest = func.json_each if connection.dialect.name == "sqlite" else func.json_array_elements
    table = unnest(array).table_valued("value")
    return type_coerce(table.c.value, JSON), table


def rows_since(moment: Column[datetime], since: datetime) -> Select[Any]:
    """The rows of a journal table in the order of `moment`, with JSON as text, for a file."""
    columns = [cast(c, Text).label(c.name) if isinstance(c.type, JSON) else c for c in moment.table.c]
    return select(*(column for column in columns if column.name != "caller")).where(moment >= since).order_by(moment)
