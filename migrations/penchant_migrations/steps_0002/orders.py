"""Gives events what tells the reports of an order apart, and makes an order of each stored purchase.

The events may fill hundreds of gigabytes. So on Postgres `prepare` does nearly all of the work first, in small steps
beside which the earlier release goes on serving, and `upgrade` does what is left.
"""

from datetime import UTC, datetime, timedelta
from secrets import randbits
from typing import Any

import sqlalchemy as sa
from alembic import op

from penchant_migrations.online import build_index, lock_briefly, transaction

ROWS_AT_ONCE = 5000
HOURS_OF_TWO_RELEASES = 24

_MOMENT = sa.DateTime(timezone=True)
_KEY = ["caller", "id", "type", "digest"]
_UNCONVERTED = (
    "(type = 'purchase' AND order_id IS NULL) OR (caller != '' AND type != 'display' AND reporter = 'server')"
)
_INDEXES_TO_CONVERT = {
    "ix_events_unconverted": f"events (received_at) WHERE {_UNCONVERTED}",
    "ix_events_order_id": "events (order_id) WHERE order_id IS NOT NULL",
}
_OTHER_INDEXES = {
    "ix_events_type_at": "events (type, at)",
    "ix_events_decision_id": "events (decision_id) WHERE decision_id IS NOT NULL",
}


def prepare(engine: sa.Engine) -> None:
    """Can be stopped at any moment, and run again."""
    with transaction(engine):
        if not _is_extended():
            lock_briefly("events")
            _extend()
    for name, definition in _INDEXES_TO_CONVERT.items():
        build_index(engine, name, definition)
    converted = ROWS_AT_ONCE
    while converted == ROWS_AT_ONCE:
        with transaction(engine):
            converted = _convert_some()
    for name, definition in _OTHER_INDEXES.items():
        build_index(engine, name, definition)
    build_index(engine, "uq_events", f"events ({', '.join(_KEY)})", unique=True)


def upgrade() -> None:
    is_postgres = op.get_bind().dialect.name == "postgresql"
    if not _is_extended():
        _extend()
    op.drop_index("ix_events_type_received_at", "events")
    if is_postgres:
        op.execute(f"CREATE UNIQUE INDEX IF NOT EXISTS uq_events ON events ({', '.join(_KEY)})")
        op.execute("ALTER TABLE events DROP CONSTRAINT pk_events")
        op.execute("ALTER TABLE events ADD CONSTRAINT pk_events PRIMARY KEY USING INDEX uq_events")
        _fence_off_the_earlier_release()
    else:
        with op.batch_alter_table("events") as events:
            events.drop_constraint("pk_events", type_="primary")
            events.create_primary_key("pk_events", _KEY)
    for name, definition in (_INDEXES_TO_CONVERT | _OTHER_INDEXES).items():
        op.execute(f"CREATE INDEX IF NOT EXISTS {name} ON {definition}")
    while _convert_some():
        pass
    op.drop_index("ix_events_unconverted", "events")


def _is_extended() -> bool:
    return sa.inspect(op.get_bind()).has_table("orders")


def _extend() -> None:
    op.add_column("events", sa.Column("digest", sa.Text(), nullable=False, server_default=""))
    op.add_column("events", sa.Column("order_id", sa.Text()))
    op.add_column("events", sa.Column("currency", sa.Text()))
    op.add_column("events", sa.Column("reporter", sa.Text(), nullable=False, server_default="server"))
    op.add_column("events", sa.Column("address_hash", sa.Text()))
    op.add_column("events", sa.Column("visitor_basis", sa.Text()))
    op.add_column("events", sa.Column("voided_at", _MOMENT))
    _create_tables()


def _fence_off_the_earlier_release() -> None:
    """Its servers may still be running. They would store a purchase without its order, so they can store no event.

    They would also add up an hour without its new displays and orders, so the coming hours are noted for a second look.
    """
    op.execute("ALTER TABLE events ALTER digest DROP DEFAULT")
    if op.get_bind().scalar(sa.text("SELECT 1 FROM decisions WHERE at > now() - interval '1 day' LIMIT 1")):
        now = op.get_bind().scalar(sa.text("SELECT now()"))
        for part in "traffic", "sales":
            _reopen([now + timedelta(hours=hours) for hours in range(-1, HOURS_OF_TWO_RELEASES)], part)


def _index_where_known(table: str, *columns: str) -> None:
    for column in columns:
        known = sa.text(f"{column} IS NOT NULL")
        op.create_index(f"ix_{table}_{column}", table, [column], sqlite_where=known, postgresql_where=known)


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


def _convert_some() -> int:
    """Converts the oldest of the events that the earlier release stored, and returns how many."""
    connection = op.get_bind()
    address = "rowid" if connection.dialect.name == "sqlite" else "ctid"
    page = f"SELECT {address} FROM events WHERE {_UNCONVERTED} ORDER BY received_at LIMIT {ROWS_AT_ONCE}"
    nobody = ", ".join(
        f"{column} = CASE WHEN lower({column}) NOT IN ('null', 'undefined') THEN {column} END"
        for column in ("visitor_id", "customer_id")
    )
    convert = sa.text(
        f"""UPDATE events SET reporter = CASE caller WHEN '' THEN 'server' ELSE 'browser' END,
        order_id = CASE type WHEN 'purchase' THEN id END, {nobody}
        WHERE {f"rowid IN ({page})" if address == "rowid" else f"ctid = ANY(ARRAY({page}))"}
        RETURNING order_id, at, received_at"""
    )
    rows = connection.execute(convert.columns(order_id=sa.Text(), at=_MOMENT, received_at=_MOMENT)).all()
    if purchases := [row for row in rows if row.order_id is not None]:
        _make_plain_orders(sorted({row.order_id for row in purchases}))
        # The sales are added up again, each once, as far back as the journal still has decisions to credit them to.
        since = connection.scalar(sa.text("SELECT min(at) AS at FROM decisions").columns(at=_MOMENT))
        _reopen([at for row in purchases if row.received_at >= (since or row.received_at) for at in row[1:]], "sales")
    return len(rows)


def _make_plain_orders(ids: list[str]) -> None:
    """Those reported once, with an ordinary value. The service settles the others as soon as it has migrated.

    Those that name no session or decision stay unattributed, so that the placements keep their past figures.
    """
    nothing = "'[]'" if op.get_bind().dialect.name == "sqlite" else "'[]'::json"
    for statement in (
        "DELETE FROM orders WHERE id IN :ids",  # an earlier page may have held another report
        f"""INSERT INTO orders (id, caller, state, at, received_at, changed_at, reporter, session_id, visitor_id,
            customer_id, decision_id, value, refunded, rate, revenue, items, features, credit)
        SELECT id, caller, 'sold', at, received_at, received_at, reporter, session_id, visitor_id,
            customer_id, decision_id, value, 0, 1, value, items, features,
            (SELECT {nothing} WHERE session_id IS NULL AND decision_id IS NULL)
        FROM events WHERE order_id IN :ids AND value BETWEEN 0.01 AND 1000000
            AND (SELECT count(*) FROM events other WHERE other.order_id = events.order_id) = 1""",
    ):
        op.execute(sa.text(statement).bindparams(sa.bindparam("ids", ids, expanding=True)))


def _reopen(moments: list[datetime], part: str) -> None:
    in_utc = (at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC) for at in moments)
    hours = {at.replace(minute=0, second=0, microsecond=0) for at in in_utc}
    stale_hours = sa.table("stale_hours", sa.column("id"), sa.column("hour", _MOMENT), sa.column("part"))
    op.bulk_insert(stale_hours, [{"id": randbits(63), "hour": hour, "part": part} for hour in hours])
