"""`penchant segments`"""

from typing import Annotated

import typer
from pydantic import ValidationError

from penchant.cli.command import command
from penchant.cli.options import ModelName, VersionNumber
from penchant.cli.output import Answer
from penchant.domain.segments import Retitling
from penchant.domain.validation import first_complaint
from penchant.operations import segments
from penchant.operations.installation import Installation
from penchant_models.errors import BadInput
from penchant_models.segments.summary import segments_grid
from penchant_models.summary import Note

app = typer.Typer()


@command(app, "list")
def list_segments(installation: Installation, model: ModelName, version: VersionNumber = None) -> Answer:
    """List a propensity model's segments, with their titles and names."""
    found = segments.of_model(installation, model, version)
    return Answer(list(found), [segments_grid("", found)])


@command(app)
def rename(
    installation: Installation,
    model: ModelName,
    segment: Annotated[str, typer.Argument(help="The segment's name, or its present title.")],
    title: Annotated[str, typer.Argument(help='The new title. "" brings back the one made from its rule.')],
    version: VersionNumber = None,
) -> Answer:
    """Give a segment a title of your own, which it keeps when the model is retrained."""
    try:
        wanted = Retitling(title=title)
    except ValidationError as error:
        raise BadInput(f"The title: {first_complaint(error)[1]}.", "title") from None
    renamed = segments.rename(installation, model, segment, wanted, version)
    return Answer(renamed, [Note(f"The segment is now titled {renamed.title!r}. Rules still call it {renamed.name}.")])
