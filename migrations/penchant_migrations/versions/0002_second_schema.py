"""The second schema. Its steps are in `steps_0002`."""

from collections.abc import Callable

revision = "0002"
down_revision = "0001"

STEPS: list[Callable[[], None]] = [
    # In the order in which they run.
]


def upgrade() -> None:
    for step in STEPS:
        step()
