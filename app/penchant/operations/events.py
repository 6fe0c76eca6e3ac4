"""Exporting the journal, and taking events out of it."""

from collections import Counter
from datetime import UTC, date, datetime, time
from pathlib import Path

from sqlalchemy import Connection

from penchant.domain.events import Voiding
from penchant.domain.money import rounded
from penchant.operations import hot_state
from penchant.operations.experiments import readouts, retaking
from penchant.operations.installation import Installation
from penchant.serving.profiles import profile_key
from penchant.storage import experiments, settling, voiding
from penchant.storage.decisions import decisions
from penchant.storage.displays import events_and_displays
from penchant.storage.journal import rows_since
from penchant.storage.metadata import pages
from penchant.storage.orders import orders
from penchant_models.config import Strict
from penchant_models.errors import BadInput, Option
from penchant_models.summary import counted


class Selection(Strict):
    decisions: bool = False
    """Write a row per decision instead."""
    orders: bool = False
    """Write a row per order instead, as it stands after corrections and refunds."""
    since: date = date(1970, 1, 1)
    """The first day to write, in UTC."""


class Voided(Strict):
    dry_run: bool
    events: int
    types: dict[str, int]
    """How many of the events are of each type."""
    orders: int
    """The orders that go. One stays if another report of it was not chosen."""
    revenue: float
    """The amount by which revenue falls. It rises if refunds are voided."""
    stale_readouts: list[str]
    """The finished experiments of that time which cannot follow, since the journal no longer holds all their rows."""


def export(installation: Installation, out: Path, selection: Selection) -> int:
    """Streams, so the journal may be larger than memory. Returns the number of rows."""
    from penchant.storage.frames import select_frames
    from penchant.tables.writer import write_table

    if selection.decisions and selection.orders:
        raise BadInput(f"Choose {Option('decisions')} or {Option('orders')}.", "orders")
    table = decisions if selection.decisions else orders if selection.orders else events_and_displays()
    dated_by = "at" if selection.decisions or selection.orders else "received_at"
    query = rows_since(table, dated_by, datetime.combine(selection.since, time(), UTC))
    return write_table(select_frames(installation.database, query), out)


def void(installation: Installation, chosen: Voiding) -> Voided:
    """Results, experiments, profiles and later trainings follow. It is safe to repeat."""
    database, now = installation.database, installation.now()
    with database.read() as connection:
        found, displays = voiding.find(connection, chosen), voiding.find_displays(connection, chosen)
        count, revenue = settling.fall_without(connection, found)
        reached = list(retaking.reached(installation, connection, [*(row.at for row in found), *displays.values()]))
    types = Counter(row.type for row in found) + Counter(display=len(displays))
    voided = Voided(
        dry_run=chosen.dry_run,
        events=types.total(),
        types=types,
        orders=count,
        revenue=rounded(revenue),
        stale_readouts=sorted({each.experiment.name for each in reached if not each.can_follow}),
    )
    if chosen.dry_run:
        return voided
    hot_state.check(installation)
    following = [(each.experiment, each.phase) for each in reached if each.can_follow]

    def drop_readouts(connection: Connection) -> None:
        """With each change, so that a run that is cut short leaves none that is out of date."""
        for experiment, phase in following:
            experiments.drop_readout(connection, experiment, phase)

    with database.write() as connection:  # first, so that a run that is cut short is on record too
        installation.log(connection, "void", f"{counted(voided.events, 'event')}, by {' and '.join(chosen.conditions)}")
    with database.write() as connection:
        voiding.void_unseen(connection, chosen.order if chosen.conditions == ["order"] else (), now)
    for some in pages(list(displays.items())):
        with database.write() as connection:
            voiding.void_displays(connection, dict(some), now)
            drop_readouts(connection)
    for rows in pages(found, settling.ORDERS_AT_ONCE):
        with database.write() as connection:
            customers = voiding.void(connection, rows, now)
            drop_readouts(connection)
        if customers:
            hot_state.forget(installation, dict.fromkeys(map(profile_key, customers)))
    for experiment, phase in following:
        readouts.read_phase(installation, experiment, phase)
    return voided
