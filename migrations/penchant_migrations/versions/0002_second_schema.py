"""The second schema. Its steps are in `steps_0002`."""

from collections.abc import Callable

from penchant_migrations.steps_0002 import (
    compact_journal,
    exposure_addresses,
    ids,
    orders,
    past_orders,
    seniority,
    traits,
)

revision = "0002"
down_revision = "0001"

STEPS: list[Callable[[], None]] = [
    # In the order in which they run.
    ids.upgrade,
    traits.upgrade,
    past_orders.upgrade,
    seniority.upgrade,
    exposure_addresses.upgrade,
    orders.upgrade,
    compact_journal.upgrade,  # last, since a partition copies the columns and indexes that its table has by then
]


def upgrade() -> None:
    for step in STEPS:
        step()
