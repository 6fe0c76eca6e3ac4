"""`penchant models`"""

from typing import Annotated

import typer

from penchant.cli.command import command
from penchant.cli.options import ModelName, VersionNumber
from penchant.cli.output import Answer
from penchant.operations import models, training
from penchant.operations.installation import Installation
from penchant_models.summary import Grid, Note

app = typer.Typer()


@command(app, "list")
def list_versions(installation: Installation) -> Answer:
    """List every model's versions."""
    versions = models.versions(installation)
    rows = [[v.name, v.kind, str(v.version), v.state, f"{v.trained_at:%Y-%m-%d %H:%M}"] for v in versions]
    grid = Grid("", ["Model", "Kind", "Version", "State", "Trained (UTC)"], rows)
    return Answer(versions, [grid if rows else Note("There are no models yet. Make one with `penchant train`.")])


@command(app)
def show(installation: Installation, model: ModelName, version: VersionNumber = None) -> Answer:
    """Print again what training printed."""
    described = models.show(installation, model, version)
    return Answer(described.fields, described.blocks)


@command(app)
def promote(
    installation: Installation, model: ModelName, version: Annotated[int, typer.Argument(help="The version's number.")]
) -> Answer:
    """Make a version live. Servers pick it up by themselves."""
    return _switched(models.promote(installation, model, version))


@command(app)
def rollback(installation: Installation, model: ModelName) -> Answer:
    """Return to the version that the live one replaced."""
    return _switched(models.rollback(installation, model))


@command(app)
def resume(installation: Installation, model: ModelName) -> Answer:
    """End the pause in unattended promotion that a rollback began."""
    version = models.resume(installation, model)
    return Answer(version, [Note(f"The next unattended version of {model} goes live if it is no worse.")])


@command(app)
def retrain(installation: Installation, model: ModelName, promotion: training.Promotion) -> Answer:
    """Train a new version from the journal, with the live version's options."""
    new = training.retrain(installation, model, promotion)
    return Answer(new.fields, new.blocks, status=0 if new.version.gate.passed else 3)


@command(app)
def delete(installation: Installation, model: ModelName) -> Answer:
    """Delete a model with all its versions, unless something uses it."""
    models.delete(installation, model)
    return Answer({"deleted": model}, [Note(f"Deleted the model {model}.")])


def _switched(switch: models.Switched) -> Answer:
    return Answer(switch, [models.verdict(switch), *map(Note, switch.notes)])
