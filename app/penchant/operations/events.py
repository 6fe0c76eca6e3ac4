"""Exporting the journal."""

from datetime import UTC, date, datetime, time
from pathlib import Path

from penchant.operations.installation import Installation
from penchant.storage.decisions import decisions
from penchant.storage.events import events
from penchant.storage.journal import rows_since
from penchant_models.config import Strict


class Selection(Strict):
    decisions: bool = False
    """Write a row per decision instead."""
    since: date = date(1970, 1, 1)
    """The first day to write, in UTC."""


def export(installation: Installation, out: Path, selection: Selection) -> int:
    """Streams, so the journal may be larger than memory. Returns the number of rows."""
    from penchant.storage.frames import select_frames
    from penchant.tables.writer import write_table

    moment = decisions.c.at if selection.decisions else events.c.received_at
    query = rows_since(moment, datetime.combine(selection.since, time(), UTC))
    return write_table(select_frames(installation.database, query), out)
