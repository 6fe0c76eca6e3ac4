"""`penchant backup`"""

from pathlib import Path
from typing import Annotated

import typer

from penchant.cli.command import command
from penchant.cli.output import Answer, written
from penchant.operations.backup import back_up
from penchant.operations.installation import Installation

app = typer.Typer()


@command(app)
def backup(
    installation: Installation,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The file to write. It holds people's data and secrets.")],
    only_erasures: Annotated[
        bool, typer.Option("--only-erasures", help="Write only what was erased or revoked, for `restore --erasures`.")
    ] = False,
    without_journal: Annotated[
        bool, typer.Option("--without-journal", help="Leave out decisions, events, orders and results.")
    ] = False,
) -> Answer:
    """Write the whole installation to one file. Servers carry on meanwhile."""
    copied = back_up(installation, out, only_erasures=only_erasures, without_journal=without_journal)
    return Answer({"out": out, **dict(copied)}, written(sum(copied.rows.values()), out).blocks)
