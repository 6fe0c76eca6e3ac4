"""An exposure notes the chances by which its arm was drawn, and what a personal allocation knew of its visitor."""

import sqlalchemy as sa
from alembic import op


def upgrade() -> None:
    op.add_column("exposures", sa.Column("chances", sa.JSON))
    op.add_column("exposures", sa.Column("facts", sa.JSON))
