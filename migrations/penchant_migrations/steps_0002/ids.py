"""Respells the ids that requests stored as they came, such as 17850.0.

The journal is too large to rewrite, so only its purchases are. Exports and erasures look for former spellings too.
"""

from collections.abc import Callable

import sqlalchemy as sa
from alembic import op

from penchant_models.values import as_id, item_key


def upgrade() -> None:
    _respell("customer_traits", "customer_id", as_id, "at", "name")
    _respell("audience_memberships", "customer_id", as_id, "at")
    _respell("items", "folded", item_key, "revision")
    _respell_buyers()


def _respell_buyers() -> None:
    connection, events = op.get_bind(), sa.table("events", sa.column("customer_id"), sa.column("type"))
    orders = sa.table("orders", sa.column("customer_id"))
    has_orders = sa.inspect(connection).has_table("orders")  # on Postgres, most are made before any step runs
    customer, is_purchase = events.c.customer_id, events.c.type == "purchase"
    for old in connection.scalars(sa.select(customer).where(is_purchase, customer.is_not(None)).distinct()).all():
        if (new := as_id(old)) and new != old:
            connection.execute(events.update().where(is_purchase, customer == old).values(customer_id=new))
            if has_orders:
                connection.execute(orders.update().where(orders.c.customer_id == old).values(customer_id=new))


def _respell(name: str, key: str, spell: Callable[[str], str], age: str, *other_keys: str) -> None:
    """Of rows that come to share a primary key, the newest stays."""
    connection, table = op.get_bind(), sa.table(name, *map(sa.column, (key, age, *other_keys)))
    other = table.alias("other")
    for old in connection.scalars(sa.select(table.c[key]).distinct()).all():
        if (new := spell(old)) and new != old:
            for loser, winner in (old, new), (new, old):
                same = [other.c[column] == table.c[column] for column in other_keys]
                newer = sa.exists().where(other.c[key] == winner, other.c[age] >= table.c[age], *same)
                connection.execute(table.delete().where(table.c[key] == loser, newer))
            connection.execute(table.update().where(table.c[key] == old).values({key: new}))
