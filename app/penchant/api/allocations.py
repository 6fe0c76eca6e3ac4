"""The server's part in allocations: having them updated in another process, and keeping the copy of arms whole."""

from datetime import datetime

from penchant.domain.settings import Settings
from penchant.operations import pool
from penchant.operations.experiments import learning
from penchant.operations.installation import Installation
from penchant.serving.duties import Duty, upkeep
from penchant.serving.rebuilding import rebuild_arms
from penchant.storage.database import Database

LOOK_SECONDS = 20


def _update(database: Database, settings: Settings, _: datetime) -> None:
    installation = Installation(settings, database, "server", now=database.clock.now)
    if names := learning.due(installation):
        pool.once(learning.keep_up, installation, names)


ALLOCATION_DUTIES = (upkeep("update allocations", LOOK_SECONDS, _update), Duty("rebuild arms", 1, rebuild_arms))
