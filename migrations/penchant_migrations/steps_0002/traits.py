"""A customer's traits move from a row each into one row."""

import json
from datetime import UTC, datetime
from itertools import groupby
from typing import Any

import sqlalchemy as sa
from alembic import op

CUSTOMERS_AT_ONCE = 2000


def upgrade() -> None:
    connection, moment = op.get_bind(), sa.DateTime(timezone=True)
    op.execute("CREATE TABLE former_traits AS SELECT * FROM customer_traits")
    op.create_index("ix_former_traits", "former_traits", ["customer_id"])
    op.drop_table("customer_traits")
    new = op.create_table(
        "customer_traits",
        sa.Column("customer_id", sa.Text(), nullable=False),
        sa.Column("traits", sa.JSON(), nullable=False),
        sa.Column("audiences", sa.JSON(), nullable=False),
        sa.Column("times", sa.JSON(), nullable=False),
        sa.Column("imported_at", moment),
        sa.Column("reported_at", moment, nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("customer_id", name="pk_customer_traits"),
    )
    texts = [sa.column(name, sa.Text()) for name in ("customer_id", "name", "value")]
    old = sa.table("former_traits", *texts, sa.column("at", moment), sa.column("reported_at", moment))
    customers, last = sa.select(old.c.customer_id).distinct().order_by(old.c.customer_id).limit(CUSTOMERS_AT_ONCE), ""
    while page := connection.scalars(customers.where(old.c.customer_id > last)).all():
        rows = connection.execute(sa.select(old).where(old.c.customer_id.in_(page)).order_by(old.c.customer_id))
        connection.execute(sa.insert(new), [_joined(list(own)) for _, own in groupby(rows, lambda row: row[0])])
        last = page[-1]
    op.drop_table("former_traits")


def _joined(rows: list[sa.Row[*tuple[Any, ...]]]) -> dict[str, Any]:
    facts: dict[str, dict[str, Any]] = {"traits": {}, "audiences": {}, "times": {}}
    for _, name, text, at, _ in rows:
        (group, _, own_name), value = name.partition("."), json.loads(text)
        # Postgres cannot take apart JSON that holds a NUL.
        facts[group][own_name] = value.replace("\0", "") if isinstance(value, str) else value
        facts["times"][name] = _in_utc(at).isoformat()
    reported_at = _in_utc(max(row.reported_at for row in rows))
    return {"customer_id": rows[0].customer_id, "reported_at": reported_at, "revision": 1, **facts}


def _in_utc(at: datetime) -> datetime:
    return at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC)
