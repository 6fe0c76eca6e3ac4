"""`penchant placements`"""

from typing import Annotated

import typer

from penchant.cli.command import command
from penchant.cli.output import Answer
from penchant.domain.placements import Placement
from penchant.operations import site
from penchant.operations.installation import Installation
from penchant_models.summary import Grid, Note

app = typer.Typer()


@command(app, "list")
def list_placements(installation: Installation) -> Answer:
    """List the placements with their experiences."""
    placements = site.current(installation).placements
    empty = Note("There are no placements yet. Describe them in a file, and run `penchant apply` on it.")
    return Answer(placements, [*map(_grid, placements)] or [empty])


@command(app)
def delete(installation: Installation, name: Annotated[str, typer.Argument(help="The placement's name.")]) -> Answer:
    """Delete a placement, unless an experiment uses it."""
    site.delete_placement(installation, name)
    return Answer({"deleted": name}, [Note(f"Deleted the placement {name}.")])


def _grid(placement: Placement) -> Grid:
    rows = [
        [
            e.name,
            " and ".join(e.conditions) or "everyone else",
            (", ".join(e.offers.sources) or "best source") if e.offers else "none",
        ]
        for e in placement.experiences
    ]
    return Grid(placement.name, ["Experience", "Audience", "Offers"], rows)
