"""Ties events to the decisions that they followed, and adds them up, all in SQL."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import (
    JSON,
    Column,
    ColumnElement,
    Connection,
    FromClause,
    Row,
    Select,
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

from penchant.storage.journal import decisions, events

By = Literal["placement", "experience", "segment", "source", "day"]
Tally = tuple[Sequence[Row[Any]], Sequence[Row[Any]]]
"""Rows of (placement, name, decisions, sessions), and of (placement, name, displays, clicks, conversions, revenue)."""


def tally(connection: Connection, by: By, since: datetime, placement: str | None) -> Tally:
    chosen = decisions.c.at >= since
    if placement is not None:
        chosen &= decisions.c.placement == placement
    if by == "source":
        offer, offered = _elements(connection, decisions.c.offers)
        source, group = decisions.join(offered, true()), offer["source"].as_string()
        credits = _credits_of_offers(connection, since, chosen)
    else:
        source, group = decisions, _group(connection, by)
        credits = _credits_of_decisions(since, chosen, group)
    no_event = null(), literal("display"), null()
    at_once = select(decisions.c.placement, group, decisions.c.id, *no_event).select_from(source)
    shown = select(decisions.c["placement", "id", "session_id"], group.label("name")).select_from(source).where(chosen)
    made, credit = shown.subquery().c, union_all(credits, at_once.where(chosen, decisions.c.displayed)).subquery().c
    reach = select(made.placement, made.name, func.count(made.id.distinct()), func.count(made.session_id.distinct()))
    outcomes = select(
        credit.placement,
        credit.name,
        *(func.count(case((credit.type == kind, credit.decision_id)).distinct()) for kind in ("display", "click")),
        func.count(
            case(((credit.type == "purchase") & (func.coalesce(credit.value, 0) >= 0), credit.event)).distinct()
        ),
        func.coalesce(func.sum(case((credit.type == "purchase", credit.value))), 0.0),
    )
    return (
        connection.execute(reach.group_by(made.placement, made.name)).all(),
        connection.execute(outcomes.group_by(credit.placement, credit.name)).all(),
    )


def _group(connection: Connection, by: By) -> ColumnElement[Any]:
    if by != "day":
        return decisions.c[by]
    at = decisions.c.at if connection.dialect.name == "sqlite" else func.timezone("UTC", decisions.c.at)
    return cast(func.date(at), Text)


def _recent(since: datetime, *types: str) -> ColumnElement[bool]:
    return events.c.type.in_(types) & (events.c.received_at >= since)


def _credit(name: ColumnElement[Any], value: ColumnElement[Any]) -> Select[Any]:
    return select(
        decisions.c.placement,
        name.label("name"),
        decisions.c.id.label("decision_id"),
        (events.c.caller + " " + events.c.id).label("event"),
        events.c.type,
        value.label("value"),
    )


def _credits_of_decisions(since: datetime, chosen: ColumnElement[bool], group: ColumnElement[Any]) -> Select[Any]:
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
    return credits.where(_recent(since, "display", "click", "purchase"), chosen)


def _credits_of_offers(connection: Connection, since: datetime, chosen: ColumnElement[bool]) -> Select[Any]:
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
            chosen.label("chosen"),
            func.dense_rank()
            .over(partition_by=(events.c.caller, events.c.id, item), order_by=preference)
            .label("rank"),
        )
        .join_from(events, decisions, named | (decisions.c.session_id == events.c.session_id))
        .join(lines, true())
        .join(offers, func.lower(offer["item"].as_string()) == item)
        .where(_recent(since, "click", "purchase"), decisions.c.at <= events.c.received_at)
        .subquery()
    )
    bought = select(*list(candidates.c)[:-2]).where(candidates.c.rank == 1, candidates.c.chosen)
    return select(union_all(displays.where(_recent(since, "display"), chosen), bought).subquery())


def _elements(connection: Connection, array: ColumnElement[Any]) -> tuple[ColumnElement[Any], FromClause]:
    """An element of a JSON array, and the table of them."""
    unnest = func.json_each if connection.dialect.name == "sqlite" else func.json_array_elements
    table = unnest(array).table_valued("value")
    return type_coerce(table.c.value, JSON), table


def rows_since(moment: Column[datetime], since: datetime) -> Select[Any]:
    """The rows of a journal table in the order of `moment`, with JSON as text, for a file."""
    columns = [cast(c, Text).label(c.name) if isinstance(c.type, JSON) else c for c in moment.table.c]
    return select(*(column for column in columns if column.name != "caller")).where(moment >= since).order_by(moment)
