"""Applies the journal's retention at once, and lets an operator vouch for a clock that has leapt."""

from datetime import datetime

from penchant.domain.errors import Conflict
from penchant.operations import results
from penchant.operations.installation import Installation
from penchant.serving.duties import RETENTION
from penchant.storage import retention_clock
from penchant_models.errors import Option


def prune(installation: Installation, *, trust_clock: bool = False) -> datetime:
    """Returns the time by which rows were judged."""
    database, settings = installation.database, installation.settings
    if trust_clock:
        with database.write() as connection:
            retention_clock.catch_up(connection)
            installation.log(connection, "trust", "the database's clock")
    reading = retention_clock.read(database, settings)
    if reading.warning:
        raise Conflict(f"{reading.warning} If the time is right, add {Option('trust_clock')}.")
    results.add_up(installation, reading.moment)
    for _, _, work in RETENTION:
        work(database, settings, reading.moment)
    return reading.moment
