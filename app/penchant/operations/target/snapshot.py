"""What a server would decide from now, for commands that have no server."""

from penchant.operations.installation import Installation
from penchant.serving.snapshot import Snapshot
from penchant.serving.watcher import Watcher


def live_snapshot(installation: Installation) -> Snapshot:
    snapshot = Watcher(installation.database, 0, installation.settings.client_code).read_snapshot()
    assert snapshot is not None
    return snapshot
