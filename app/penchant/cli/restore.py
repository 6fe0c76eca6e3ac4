"""`penchant restore`"""

from pathlib import Path
from typing import Annotated

import typer

from penchant.cli.command import command
from penchant.cli.output import Answer
from penchant.operations import backup
from penchant.operations.installation import Installation
from penchant_models.summary import Note

app = typer.Typer()


@command(app)
def restore(
    installation: Installation,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="What `penchant backup` wrote, from either database.")],
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite an installation that is not empty.")] = False,
    erasures: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A later backup, whose erasures and revocations are to hold.")
    ] = None,
) -> Answer:
    """Make this installation what it was at a backup, but for erasures and keys. All or nothing."""
    restored = backup.restore(installation, file, replace=replace, erasures=erasures)
    rows, left_out = sum(restored.rows.values()), restored.erased_again
    notes = [Note(f"Restored the backup of {restored.taken_at:%Y-%m-%d %H:%M} UTC, which has {rows:,} rows.", "good")]
    return Answer(
        restored, notes + [Note(f"Rows left out, as their people were erased: {left_out:,}.")] * bool(left_out)
    )
