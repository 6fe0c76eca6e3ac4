"""`penchant models`"""

import shlex
from typing import Annotated

import typer

from penchant.cli.command import command
from penchant.cli.options import ModelName, VersionNumber, build, parse
from penchant.cli.output import Answer
from penchant.domain.reading import ReadOptions
from penchant.operations import models, training
from penchant.operations.installation import Installation
from penchant.training.kinds import TRAINERS
from penchant_models.summary import Grid, Note

app = typer.Typer()


@command(app, "list")
def list_versions(installation: Installation) -> Answer:
    """List every model's versions."""
    versions = models.overviews(installation)
    if not versions:
        return Answer([], [Note("There are no models yet. Make one with `penchant train`.")])
    rows = [
        [v.name, v.kind, str(v.version), v.state, f"{v.trained_at:%Y-%m-%d %H:%M}"]
        + [fact or "–" for fact in (v.outcome, v.source, v.figure)]
        for v in versions
    ]
    grid = Grid("", ["Model", "Kind", "Version", "State", "Trained (UTC)", "Predicts", "Source", "Result"], rows)
    warnings = [Note(f"{v.title}: {text}", "warning") for v in versions for text in (v.waiting, *v.warnings) if text]
    return Answer(versions, [grid, *warnings])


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


@command(app, takes_other_options=True)
def retrain(
    installation: Installation, context: typer.Context, model: ModelName, promotion: training.Promotion
) -> Answer:
    """Train a new version from the model's history, imported orders and the journal.

    It has the live version's options. To change one, give it after MODEL, as `penchant train KIND --help` lists it.
    """
    if model.startswith("-"):
        context.fail(f"Give the model's name before {model}.")
    live = models.stored(installation, model)
    shape = TRAINERS[live.version.kind].options
    given = parse(context, [shape, ReadOptions])
    given |= {name: value for name, value in training.required_options(live).items() if given[name] is None}
    new = training.retrain(installation, model, promotion, build(shape, given), build(ReadOptions, given))
    return trained(new, promotion)


@command(app)
def delete(installation: Installation, model: ModelName) -> Answer:
    """Delete a model with all its versions, unless something uses it."""
    models.delete(installation, model)
    return Answer({"deleted": model}, [Note(f"Deleted the model {model}.")])


def trained(model: models.Described, promotion: training.Promotion) -> Answer:
    """A version that waits is an ordinary end of an unattended training, but not what a person asked for."""
    version = model.version
    if not version.waiting:
        return Answer(model.fields, model.blocks, status=0 if version.gate.passed else 3)
    overrule = f"If that is as you meant it: penchant models promote {shlex.quote(version.name)} {version.version}"
    return Answer(model.fields, [*model.blocks, Note(overrule, "warning")], status=0 if promotion.unattended else 3)


def _switched(switch: models.Switched) -> Answer:
    return Answer(switch, [models.verdict(switch), *map(Note, switch.notes)])
