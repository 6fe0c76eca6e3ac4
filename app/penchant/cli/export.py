"""`penchant export`"""

from typing import Annotated

import typer

from penchant.cli.command import command
from penchant.cli.options import ModelName, Out, VersionNumber
from penchant.cli.output import Answer, written
from penchant.operations import models
from penchant.operations.installation import Installation

app = typer.Typer()


@command(app)
def export(
    installation: Installation,
    model: ModelName,
    out: Out,
    table: Annotated[str | None, typer.Option(help="Another of the model's tables, such as itemsets.")] = None,
    version: VersionNumber = None,
) -> Answer:
    """Write a model's segments, association rules, customer values or neighbours to a file."""
    return written(models.export(installation, model, out, table, version), out)
