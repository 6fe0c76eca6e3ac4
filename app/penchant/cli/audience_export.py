"""`penchant audiences export`"""

from typing import Annotated

import typer

from penchant.cli.command import command
from penchant.cli.output import Answer, warn
from penchant.operations import audience_export
from penchant.operations.audience_export import Form, SqlOptions
from penchant.operations.installation import Installation
from penchant_models.summary import Note

app = typer.Typer()


@command(app)
def export(
    installation: Installation,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The audience's name.")],
    form: Annotated[Form, typer.Option("--as", help="The form to print it in.")],
    options: SqlOptions,
) -> Answer:
    """Print an audience as SQL, or for Adobe Target: JsonLogic, a profile script, or steps for its builder."""
    exported = audience_export.export(installation, name, form, options)
    for note in exported.notes:
        warn(note)  # on stderr, so that the export alone can be piped
    return Answer(exported, [Note(exported.text)])
