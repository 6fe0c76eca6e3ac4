"""`penchant audiences list` and `delete`"""

from typing import Annotated

import typer

from penchant.cli.command import command
from penchant.cli.output import Answer
from penchant.operations import site
from penchant.operations.installation import Installation
from penchant_models.summary import Grid, Note

app = typer.Typer()


@command(app, "list")
def list_audiences(installation: Installation) -> Answer:
    """List the audiences with their rules."""
    audiences = site.current(installation).audiences
    grid = Grid("", ["Audience", "Rule"], [[audience.name, audience.rule.describe()] for audience in audiences])
    empty = Note("There are no audiences yet. `penchant train propensity` and `penchant apply` make them.")
    return Answer(audiences, [grid if audiences else empty])


@command(app)
def delete(installation: Installation, name: Annotated[str, typer.Argument(help="The audience's name.")]) -> Answer:
    """Delete an audience, unless something uses it."""
    site.delete_audience(installation, name)
    return Answer({"deleted": name}, [Note(f"Deleted the audience {name}.")])
