"""The second schema. Its steps are in `steps_0002`."""

from collections.abc import Callable
from functools import partial

from alembic import op

from penchant_migrations.online import lock_briefly
from penchant_migrations.steps_0002 import (
    actions,
    allocations,
    compact_journal,
    exposure_addresses,
    ids,
    item_added,
    item_attributes,
    orders,
    past_orders,
    rank_by,
    segment_titles,
    seniority,
    traits,
    upload_senders,
)

revision = "0002"
down_revision = "0001"

STEPS: list[Callable[[], None]] = [
    # In the order in which they run.
    ids.upgrade,
    traits.upgrade,
    past_orders.upgrade,
    segment_titles.upgrade,
    seniority.upgrade,
    actions.upgrade,
    item_attributes.upgrade,
    item_added.upgrade,
    rank_by.upgrade,
    upload_senders.upgrade,
    # From here on the journal's writers wait, so no later step may take a time that grows with the journal.
    partial(lock_briefly, "decisions", "exposures", "events"),
    exposure_addresses.upgrade,
    allocations.upgrade,
    orders.upgrade,
    compact_journal.upgrade,  # last, since a partition copies the columns and indexes that its table has by then
]


def upgrade() -> None:
    for step in STEPS:
        step()
    op.execute("CREATE TABLE unfinished_upgrade (unused integer)")  # see `penchant.storage.migrate`
