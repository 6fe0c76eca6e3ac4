"""`penchant events`"""

import typer

from penchant.cli.command import command
from penchant.cli.options import Out
from penchant.cli.output import Answer, written
from penchant.operations import events
from penchant.operations.installation import Installation

app = typer.Typer()


@command(app)
def export(installation: Installation, out: Out, selection: events.Selection) -> Answer:
    """Write a row for each event, or for each decision."""
    return written(events.export(installation, out, selection), out)
