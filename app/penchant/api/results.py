"""The server's part in results. A busy hour is added up in another process, so that decisions do not wait."""

from datetime import datetime

from penchant.domain.settings import Settings
from penchant.operations import pool, results
from penchant.operations.installation import Installation
from penchant.serving.duties import upkeep
from penchant.storage.database import Database
from penchant.storage.results import hourly

MOST_IN_THE_SERVER = 5000
"""Fewer decisions than this take less time to add up than a process takes to start."""


def _add_up(database: Database, settings: Settings, now: datetime) -> None:
    with database.read() as connection:
        waiting = hourly.decisions_to_add_up(connection, now, MOST_IN_THE_SERVER)
    installation = Installation(settings, database, "server")
    if waiting < MOST_IN_THE_SERVER:
        results.add_up(installation, now)
    else:
        pool.once(results.add_up, installation, now)


RESULT_DUTIES = (upkeep("add up results", 300, _add_up),)
