"""What Adobe's SDKs can decide on the device."""

from typing import Literal

from penchant.integrations.target.on_device import Rules
from penchant.operations.installation import Installation
from penchant.operations.target.snapshot import live_snapshot
from penchant_models.config import Strict


class Reach(Strict):
    kind: Literal["placement", "audience"]
    name: str
    why_remote: str | None
    """Null if the device decides it."""


def reach(installation: Installation, *, browser: bool = False) -> list[Reach]:
    snapshot = live_snapshot(installation)
    rules = Rules(snapshot, public=browser, assume_consent=not browser)
    return [
        *(Reach(kind="placement", name=n, why_remote=rules.remote_placements.get(n)) for n in snapshot.placements),
        *(Reach(kind="audience", name=n, why_remote=rules.remote_audiences.get(n)) for n in snapshot.rules),
    ]
