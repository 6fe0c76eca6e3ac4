"""The journal's rows as training, drift and audits read them. JSON comes as text, to be parsed a column at a time."""

from collections.abc import Collection
from datetime import datetime
from typing import Any

import orjson
from sqlalchemy import ColumnElement, Connection, Select, Subquery, Text, cast, exists, func, select, tuple_

from penchant.storage.catalogue import items
from penchant.storage.decisions import decisions
from penchant.storage.orders import KEPT, UNIQUE_ID, orders
from penchant.storage.outcomes import outcomes

_PEOPLE = ("session_id", "visitor_id", "customer_id")


def _text(column: ColumnElement[Any]) -> ColumnElement[str]:
    return cast(column, Text).label(column.name)


def first_of_session(since: datetime, until: datetime, placement: str | None) -> ColumnElement[bool]:
    """A decision without a sequence was made without its session, and so without its features."""
    within = decisions.c.at.between(since, until)
    if placement is None:
        return within & (decisions.c.sequence == 1)
    other = decisions.alias()
    earlier = exists().where(
        other.c.session_id == decisions.c.session_id,
        other.c.placement == placement,
        other.c.sequence < decisions.c.sequence,
    )
    return within & (decisions.c.placement == placement) & decisions.c.sequence.is_not(None) & ~earlier


def count(connection: Connection, chosen: ColumnElement[bool], most: int | None = None) -> int:
    rows = select(decisions.c.at).where(chosen).limit(most).subquery()
    return connection.execute(select(func.count()).select_from(rows)).scalar_one()


def every_nth(chosen: ColumnElement[bool], step: int) -> Select[Any]:
    """Evenly through time, so that a sample has every hour of the day."""
    query = select(*decisions.c[(*_PEOPLE, "address_hash", "at")], _text(decisions.c.features))
    if step == 1:
        return query.where(chosen)
    ranked = select(decisions.c.id, func.row_number().over(order_by=decisions.c.at).label("rank")).where(chosen).cte()
    return query.where(decisions.c.id.in_(select(ranked.c.id).where(ranked.c.rank % step == 0)))


def latest_decisions(since: datetime, most: int) -> Select[*tuple[Any, ...]]:
    query = select(decisions.c.session_id, _text(decisions.c.features), _text(decisions.c.audiences))
    return query.where(decisions.c.at >= since, decisions.c.sequence > 0).order_by(decisions.c.at.desc()).limit(most)


def targeting(since: datetime) -> Select[Any]:
    """When each session was first targeted, or spared by chance, at each placement."""
    keys = decisions.c["session_id", "placement", "weight"]
    query = select(*keys, func.min(decisions.c.at).label("at"))
    return query.where(decisions.c.at >= since, decisions.c.weight != 1).group_by(*keys)


def lists_open_to(source: str, since: datetime) -> Select[Any]:
    """The decisions that had offers, of each experience in which this source has won a place."""
    where, offers = decisions.c["placement", "experience"], _text(decisions.c.offers)
    recent = decisions.c.at >= since, decisions.c.placement.is_not(None)
    won = select(*where).where(*recent, offers.contains(f'"source":{orjson.dumps(source).decode()}', autoescape=True))
    query = select(*decisions.c["session_id", "at"], offers, _text(decisions.c.cart), _text(decisions.c.scores))
    return query.where(*recent, tuple_(*where).in_(won.correlate(None)), offers != "[]")


def _session_of(sent: Subquery) -> ColumnElement[str]:
    """A back end may name only the decision or the person. The event then goes to their latest session."""
    before = select(decisions.c.session_id).where(decisions.c.at <= sent.c.at).order_by(decisions.c.at.desc())
    guesses = (
        select(decisions.c.session_id).where(decisions.c.id == sent.c.decision_id),
        before.where(decisions.c.customer_id == sent.c.customer_id),
        before.where(decisions.c.visitor_id == sent.c.visitor_id),
    )
    found = (guess.limit(1).correlate(sent).scalar_subquery() for guess in guesses)
    return func.coalesce(sent.c.session_id, *found)


def session_events(types: Collection[str], since: datetime) -> Select[Any]:
    sent = outcomes(types, since)
    columns = (
        _session_of(sent).label("session_id"),
        *sent.c["type", "at", "value", "address_hash"],
        _text(sent.c["items"]),
    )
    return select(*columns).where(sent.c.kept)


def purchases(*, with_features: bool) -> Select[*tuple[Any, ...]]:
    """The orders, net of refunds. With features: the order's own, and those of its session's last decision.

    `value` is in the installation's currency, and is null without a rate. Prices are in the order's currency.
    """
    known = (
        *orders.c["id", "customer_id", "visitor_id", "address_hash", "at"],
        (orders.c.reporter == "browser").label("from_browser"),
    )
    query = select(UNIQUE_ID.label("order"), *known, orders.c.revenue.label("value"), _text(orders.c["items"]))
    if with_features:
        decided = select(_text(decisions.c.features)).where(decisions.c.session_id == orders.c.session_id)
        last = decided.order_by(decisions.c.at.desc()).limit(1).scalar_subquery()
        query = query.add_columns(_text(orders.c.features), last.label("session_features"))
    return query.where(KEPT)


def catalogue() -> Select[Any]:
    return select(*items.c["folded", "item", "name", "category"]).order_by(items.c.folded)
