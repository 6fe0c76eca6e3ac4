"""A catalogue item keeps the other columns of its file. Those imported earlier have none until the next import."""

import sqlalchemy as sa
from alembic import op


def upgrade() -> None:
    op.add_column("items", sa.Column("attributes", sa.JSON))
