"""An exposure notes the address that enrolled its visitor. Those made earlier have none, and are not bounded."""

import sqlalchemy as sa
from alembic import op


def upgrade() -> None:
    op.add_column("exposures", sa.Column("address_hash", sa.Text))
