"""`penchant export`"""

from typing import Annotated

import typer

from penchant.cli.command import command
from penchant.cli.options import ModelName, Out, VersionNumber
from penchant.cli.output import Answer, written
from penchant.operations.export import export
from penchant.operations.installation import Installation

app = typer.Typer()


@command(app, "export")
def export_table(
    installation: Installation,
    model: ModelName,
    out: Out,
    table: Annotated[str | None, typer.Option(help="Another of the model's tables, such as itemsets.")] = None,
    version: VersionNumber = None,
) -> Answer:
    """Write a model's segments, association rules, customer values, offers or neighbours to a file."""
    return written(export(installation, model, out, table, version), out)
