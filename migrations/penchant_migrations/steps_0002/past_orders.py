"""Imported orders, the purchases that each version's file showed, and the orders that profiles missed."""

import sqlalchemy as sa
from alembic import op


def upgrade() -> None:
    op.create_table(
        "past_orders",
        sa.Column("customer_id", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("value", sa.Double()),
        sa.Column("items", sa.JSON(), nullable=False),
        sa.Column("imported_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("customer_id", "id", name="pk_past_orders"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "customer_purchases",
        sa.Column("version_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("customer_id", sa.Text(), nullable=False),
        sa.Column("bought", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("version_id", "customer_id", name="pk_customer_purchases"),
    )
    op.create_table(
        "missed_orders",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("order_id", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_missed_orders"),
        sqlite_autoincrement=True,
    )
