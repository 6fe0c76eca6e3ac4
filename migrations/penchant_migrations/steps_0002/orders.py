"""Gives events what tells the reports of an order apart, and makes an order of each stored purchase."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from alembic import op

_MOMENT = sa.DateTime(timezone=True)


def upgrade() -> None:
    _extend_events()
    _create_tables()
    _make_plain_orders()
    _reopen_hours()


def _index_where_known(table: str, *columns: str) -> None:
    for column in columns:
        known = sa.text(f"{column} IS NOT NULL")
        op.create_index(f"ix_{table}_{column}", table, [column], sqlite_where=known, postgresql_where=known)


def _extend_events() -> None:
    op.drop_index("ix_events_type_received_at", "events")
    with op.batch_alter_table("events") as events:
        events.add_column(sa.Column("digest", sa.Text(), nullable=False, server_default=""))
        events.add_column(sa.Column("order_id", sa.Text()))
        events.add_column(sa.Column("currency", sa.Text()))
        events.add_column(sa.Column("reporter", sa.Text(), nullable=False, server_default="server"))
        events.add_column(sa.Column("address_hash", sa.Text()))
        events.add_column(sa.Column("visitor_basis", sa.Text()))
        events.add_column(sa.Column("voided_at", _MOMENT))
        events.drop_constraint("pk_events", type_="primary")
        events.create_primary_key("pk_events", ["caller", "id", "type", "digest"])
    op.execute(
        """UPDATE events SET reporter = CASE caller WHEN '' THEN 'server' ELSE 'browser' END,
        order_id = CASE type WHEN 'purchase' THEN id END
        WHERE type = 'purchase' OR (caller != '' AND type != 'display')"""
    )
    op.create_index("ix_events_type_at", "events", ["type", "at"])
    _index_where_known("events", "order_id", "decision_id")


def _create_tables() -> None:
    def required(kind: Any, *names: str) -> list[sa.Column[Any]]:
        return [sa.Column(name, kind, nullable=False) for name in names]

    def optional(kind: Any, *names: str) -> list[sa.Column[Any]]:
        return [sa.Column(name, kind) for name in names]

    op.create_table(
        "orders",
        *required(sa.Text(), "id", "caller", "state"),
        *required(_MOMENT, "at", "received_at", "changed_at"),
        *required(sa.Text(), "reporter"),
        *optional(sa.Text(), "address_hash", "session_id", "visitor_id", "customer_id", "decision_id", "currency"),
        *required(sa.Double(), "value", "refunded"),
        *optional(sa.Double(), "rate", "revenue"),
        *required(sa.JSON(), "items", "features"),
        *optional(sa.JSON(), "credit"),
        sa.PrimaryKeyConstraint("id", "caller", name="pk_orders"),
    )
    op.create_index("ix_orders_at", "orders", ["at"])
    _index_where_known("orders", "session_id", "visitor_id", "customer_id")
    op.create_table(
        "stale_hours",
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        *required(_MOMENT, "hour"),
        *required(sa.Text(), "part"),
        sa.PrimaryKeyConstraint("id", name="pk_stale_hours"),
    )
    op.create_table(
        "currencies",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        *required(sa.Text(), "document"),
        sa.PrimaryKeyConstraint("id", name="pk_currencies"),
    )


def _make_plain_orders() -> None:
    """Those reported once, with an ordinary value. The service settles the others as soon as it has migrated.

    Those that name no session or decision stay unattributed, so that the placements keep their past figures.
    """
    nothing = "'[]'" if op.get_bind().dialect.name == "sqlite" else "'[]'::json"
    op.execute(
        f"""INSERT INTO orders (id, caller, state, at, received_at, changed_at, reporter, session_id, visitor_id,
            customer_id, decision_id, value, refunded, rate, revenue, items, features, credit)
        SELECT id, caller, 'sold', at, received_at, received_at, reporter, session_id, visitor_id,
            customer_id, decision_id, value, 0, 1, value, items, features,
            (SELECT {nothing} WHERE session_id IS NULL AND decision_id IS NULL)
        FROM events WHERE order_id IS NOT NULL AND value BETWEEN 0.01 AND 1000000 AND NOT EXISTS (
            SELECT 1 FROM events other WHERE other.order_id = events.order_id AND other.caller != events.caller)"""
    )


def _reopen_hours() -> None:
    """Has the sales added up again, each once, as far back as the journal still has decisions to credit them to."""
    connection, spelled = op.get_bind(), "to_char(timezone('UTC', {}), 'YYYY-MM-DD HH24')"
    if connection.dialect.name == "sqlite":
        spelled = "substr({}, 1, 13)"
    query = " UNION ".join(
        f"""SELECT {spelled.format(moment)} FROM events
        WHERE order_id IS NOT NULL AND received_at >= coalesce((SELECT min(at) FROM decisions), received_at)"""
        for moment in ("at", "received_at")
    )
    hours = [datetime.strptime(hour, "%Y-%m-%d %H").replace(tzinfo=UTC) for hour in connection.scalars(sa.text(query))]
    stale_hours = sa.table("stale_hours", sa.column("id"), sa.column("hour", _MOMENT), sa.column("part"))
    op.bulk_insert(stale_hours, [{"id": place, "hour": hour, "part": "sales"} for place, hour in enumerate(hours)])
