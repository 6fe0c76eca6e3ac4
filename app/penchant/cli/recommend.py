"""`penchant offers`"""

from typing import Annotated

import typer

from penchant.cli.command import command
from penchant.cli.options import ModelName, Out, VersionNumber
from penchant.cli.output import Answer, written
from penchant.operations import neighbours, recommend
from penchant.operations.installation import Installation
from penchant_models.summary import Note

app = typer.Typer()


@command(app)
def export(
    installation: Installation,
    model: ModelName,
    out: Out,
    options: recommend.BatchOptions,
    version: VersionNumber = None,
) -> Answer:
    """Write a recommender's offers for each of its customers to a file, for e-mail."""
    return written(recommend.export_offers(installation, model, out, options, version), out)


@command(app)
def rules(
    installation: Installation,
    model: Annotated[str | None, typer.Argument(metavar="[MODEL]", help="A model of similar items.")] = None,
    version: VersionNumber = None,
) -> Answer:
    """Print the fuzzy rules that rank similar items, to edit and pass to `train similar --rules`."""
    text = neighbours.similarity_rules(installation, model, version)
    return Answer({"rules": text}, [Note(line) for line in text.splitlines()])
