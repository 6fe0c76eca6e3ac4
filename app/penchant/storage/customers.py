"""Everyone whom the record knows by a customer id, and what their last visit showed."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, Row, func, select, union

from penchant.storage.decisions import decisions
from penchant.storage.events import events
from penchant.storage.lifetime import customer_values
from penchant.storage.past_orders import GUEST, past_orders
from penchant.storage.traits import customer_traits


def pages(connection: Connection, version_ids: Sequence[int], size: int) -> Iterator[Sequence[str]]:
    """The ids in the journal, in traits, and in these versions of lifetime value models, each once."""
    known = union(
        select(customer_values.c.customer_id).where(customer_values.c.version_id.in_(version_ids)),
        *(select(t.c.customer_id).where(t.c.customer_id.is_not(None)) for t in (decisions, events, customer_traits)),
    )
    yield from connection.scalars(known.order_by("customer_id"), execution_options={"yield_per": size}).partitions()


def last_visits(connection: Connection, customer_ids: Sequence[str]) -> dict[str, Row[Any]]:
    """The `features` and `cart` of each one's last decision that was made from a session."""
    theirs = decisions.c.customer_id.in_(customer_ids) & decisions.c.sequence.is_not(None)
    age = func.row_number().over(partition_by=decisions.c.customer_id, order_by=decisions.c.at.desc()).label("age")
    ranked = select(decisions.c.id, age).where(theirs).subquery()
    last = select(*decisions.c["customer_id", "features", "cart"]).join(ranked, ranked.c.id == decisions.c.id)
    return {row.customer_id: row for row in connection.execute(last.where(ranked.c.age == 1))}


def counts(connection: Connection) -> tuple[int, int, int]:
    """How many customers have traits, how many orders were imported, and of how many customers."""
    buyers = func.count(func.nullif(past_orders.c.customer_id, GUEST).distinct())
    orders, with_orders = connection.execute(select(func.count(), buyers)).one()
    return connection.execute(select(func.count()).select_from(customer_traits)).scalar_one(), orders, with_orders


def latest_reported(connection: Connection, most: int) -> Sequence[Row[Any]]:
    """The `traits` and `audiences` of the customers of whom something was last said."""
    query = select(*customer_traits.c["traits", "audiences"]).order_by(customer_traits.c.reported_at.desc())
    return connection.execute(query.limit(most)).all()
