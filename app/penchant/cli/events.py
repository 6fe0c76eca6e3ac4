"""`penchant events`"""

import typer

from penchant.cli.command import command
from penchant.cli.options import Out
from penchant.cli.output import Answer, written
from penchant.domain.events import Voiding
from penchant.operations import events
from penchant.operations.installation import Installation
from penchant_models.summary import Note, counted

app = typer.Typer()


@command(app)
def export(installation: Installation, out: Out, selection: events.Selection) -> Answer:
    """Write a row for each event, decision or order."""
    return written(events.export(installation, out, selection), out)


@command(app)
def void(installation: Installation, chosen: Voiding) -> Answer:
    """Take wrong events out of results, experiments and later trainings."""
    voided = events.void(installation, chosen)
    if not voided.events:
        in_files = " If a file holds that order, later trainings leave it out." * (
            chosen.conditions == ["order"] and not chosen.dry_run
        )
        return Answer(voided, [Note(f"The journal has no such events.{in_files}")])
    types = ", ".join(f"{kind} {count:,}" for kind, count in sorted(voided.types.items()))
    done, falls = ("Would void", "would change") if voided.dry_run else ("Voided", "changes")
    notes = [Note(f"{done} {counted(voided.events, 'event')}: {types}.")]
    if voided.orders or voided.revenue:
        notes.append(
            Note(f"That {falls} sales by {-voided.orders:+,} in number and {-voided.revenue:+,.2f} in revenue.")
        )
    notes += [
        Note(f"The readout of the experiment {name} stays as it is: its journal is no longer whole.", "warning")
        for name in voided.stale_readouts
    ]
    return Answer(voided, notes)
