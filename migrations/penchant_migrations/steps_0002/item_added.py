"""A catalogue item keeps the stock revision that added it. Those there already count as added together."""

import sqlalchemy as sa
from alembic import op


def upgrade() -> None:
    op.add_column("items", sa.Column("added", sa.BigInteger, nullable=False, server_default="0"))
