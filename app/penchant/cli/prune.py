"""`penchant prune`"""

from typing import Annotated

import typer

from penchant.cli.command import command
from penchant.cli.output import Answer
from penchant.operations import pruning
from penchant.operations.installation import Installation
from penchant_models.summary import Note

app = typer.Typer()


@command(app)
def prune(
    installation: Installation,
    trust_clock: Annotated[
        bool, typer.Option("--trust-clock", help="Go by the database's clock, though it has leapt ahead.")
    ] = False,
) -> Answer:
    """Delete the journal's expired rows now. A running server does so by itself."""
    moment = pruning.prune(installation, trust_clock=trust_clock)
    return Answer({"at": moment}, [Note(f"Deleted what had expired by {moment:%Y-%m-%d %H:%M} UTC.")])
