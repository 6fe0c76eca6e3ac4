"""The journal as the history from which a test is planned."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, case, cast, exists, func, literal, select, union_all
from sqlalchemy.dialects.postgresql import JSONB

from penchant.domain.experiments import Metric
from penchant.storage.decisions import decisions
from penchant.storage.outcomes import outcomes
from penchant.storage.tallies import amount, days_since, prepare_to_scan

ENOUGH_DECISIONS = 500_000
LATEST_DECISIONS = 50_000
GLIMPSE = 50
"""The size of the journal is judged from one visitor in so many."""


def visitor_days(
    connection: Connection, placement: str | None, audience: str | None, metric: Metric, start: datetime, days: int
) -> tuple[Sequence[Row[Any]], int]:
    """Rows of (visitor, day from 0, outcome), counting only what followed a visitor's first decision there.

    Of a large journal on Postgres they cover one visitor in so many; that number comes second.
    """
    prepare_to_scan(connection)
    end = start + timedelta(days)
    there = [decisions.c.at >= start, decisions.c.at < end, decisions.c.visitor_id.is_not(None)]
    there += [decisions.c.placement == placement] if placement else []
    there += [_is_in(connection, audience)] if audience else []
    one_in = 1
    if connection.dialect.name == "postgresql":
        glimpse = connection.execute(select(func.count()).where(_one_in(GLIMPSE), *there)).scalar_one()
        one_in += glimpse * GLIMPSE // ENOUGH_DECISIONS
        there.insert(0, _one_in(one_in))
    day = days_since(connection, start, decisions.c.at).label("day")
    seen = select(decisions.c.visitor_id, day, func.min(decisions.c.at).label("at")).where(*there)
    visits = seen.group_by(decisions.c.visitor_id, day).cte("visits")
    first = select(visits.c.visitor_id, func.min(visits.c.at).label("at")).group_by(visits.c.visitor_id).subquery()
    sent = outcomes([metric.event_type], start, end)
    followed = select(sent.c.visitor_id, days_since(connection, start, sent.c.at), amount(sent, metric.measure)).join(
        first, (first.c.visitor_id == sent.c.visitor_id) & (sent.c.at >= first.c.at)
    )
    came = select(visits.c.visitor_id, visits.c.day, literal(0.0))
    return connection.execute(union_all(came, followed)).all(), one_in


def reach(connection: Connection, placement: str | None, audience: str) -> float | None:
    """The share of a placement's latest visitors who have been in the audience there, or None if it has had none."""
    there = [decisions.c.visitor_id.is_not(None), *([decisions.c.placement == placement] if placement else [])]
    member = case((_is_in(connection, audience), decisions.c.visitor_id)).label("member")
    newest_first = select(decisions.c.visitor_id, member).where(*there).order_by(decisions.c.at.desc())
    latest = newest_first.limit(LATEST_DECISIONS).subquery()
    members, everyone = connection.execute(
        select(func.count(latest.c.member.distinct()), func.count(latest.c.visitor_id.distinct()))
    ).one()
    return members / everyone if everyone else None


def _one_in(count: int) -> ColumnElement[bool]:
    return func.hashtext(decisions.c.visitor_id) % count == 0


def _is_in(connection: Connection, audience: str) -> ColumnElement[bool]:
    if connection.dialect.name == "postgresql":
        return func.jsonb_exists(cast(decisions.c.audiences, JSONB), audience)
    names = func.json_each(decisions.c.audiences).table_valued("value")
    return exists().select_from(names).where(names.c.value == audience)
