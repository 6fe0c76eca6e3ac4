"""The server's part in allocations: one worker of all has them updated in another process."""

from datetime import datetime

from penchant.domain.settings import Settings
from penchant.operations import pool
from penchant.operations.experiments import learning
from penchant.operations.installation import Installation
from penchant.serving.duties import upkeep
from penchant.storage.database import Database

LOOK_SECONDS = 20


def _update(database: Database, settings: Settings, _: datetime) -> None:
    installation = Installation(settings, database, "server", now=database.clock.now)
    if names := learning.due(installation):
        pool.once(learning.keep_up, installation, names)


ALLOCATION_DUTIES = (upkeep("update allocations", LOOK_SECONDS, _update),)
