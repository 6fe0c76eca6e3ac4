"""`penchant experiments`"""

import shlex
from typing import Annotated, Any

import orjson
import typer
from pydantic import Field, ValidationError

from penchant.cli.command import command
from penchant.cli.output import Answer
from penchant.domain.experiments import Design, Experiment, Setup
from penchant.domain.reading import ReadOptions
from penchant.domain.validation import first_complaint
from penchant.operations.experiments import (
    allocation_summary,
    cautions,
    learning,
    lifecycle,
    planning,
    readouts,
    summary,
)
from penchant.operations.installation import Installation
from penchant_models.config import Strict
from penchant_models.errors import BadInput
from penchant_models.summary import Grid, Note

app = typer.Typer()
Name = Annotated[str, typer.Argument(metavar="EXPERIMENT", help="The experiment's name.")]


class Arms(Strict):
    arm: tuple[str, ...] = Field((), title="NAME[=WEIGHT]")
    """An arm, the control first. By default: `control`, and each arm that is given content or offers."""
    content: dict[str, str] = Field(default_factory=dict, title="ARM=JSON")
    """The content that an arm shows in place of the usual."""
    offers: dict[str, str] = Field(default_factory=dict, title="ARM=SOURCES")
    """Where an arm's offers come from, such as baskets,best-sellers; or its offer rules as JSON."""
    cost: dict[str, float] = Field(default_factory=dict, title="ARM=X")
    """What an arm costs for each visitor who gets it, in the money of the value."""


@command(app)
def plan(
    installation: Installation,
    options: planning.Planning,
    reading: ReadOptions,
    data: Annotated[str | None, typer.Argument(metavar="[DATA]", help="The page's history.")] = None,
) -> Answer:
    """Work out the visitors and weeks that a test needs, and the lift it can find."""
    planned = planning.plan(installation, options, data, reading)
    return Answer(planned, summary.of_plan(planned))


@command(app)
def create(
    installation: Installation,
    name: Name,
    arms: Arms,
    setup: Setup,
    new_event: Annotated[
        bool, typer.Option("--new-event", help="Confirm a metric whose type of event has not come yet.")
    ] = False,
) -> Answer:
    """Draft an experiment on a placement, or redraft one that has not started."""
    try:
        design = Design.model_validate(setup.model_dump() | {"name": name, "arms": _arms(arms)})
    except ValidationError as error:
        field, fault = first_complaint(error)
        raise BadInput(f"{field or 'arms'}: {fault}.") from None
    draft = lifecycle.save(installation, design, new_event=new_event)
    if draft.state != "draft":
        return _shown(draft)
    warnings = [Note(caution, "warning") for caution in cautions.of_draft(installation, draft)]
    next_step = Note(f"Start it with `penchant experiments start {shlex.quote(name)}`.")
    return Answer(draft, [*summary.of_experiment(draft), *warnings, next_step])


@command(app)
def start(installation: Installation, name: Name) -> Answer:
    """Start enrolling visitors."""
    return _shown(lifecycle.start(installation, name))


@command(app)
def widen(installation: Installation, name: Name, widening: lifecycle.Widening) -> Answer:
    """Raise the share of traffic. Everyone who is enrolled keeps their arm."""
    return _shown(lifecycle.widen(installation, name, widening))


@command(app)
def learn(installation: Installation, name: Name) -> Answer:
    """Update the allocation and check the guardrail now. Servers also do so by themselves."""
    updated = learning.learn(installation, name)
    return Answer(updated, allocation_summary.of_learned(updated))


@command(app)
def read(
    installation: Installation,
    name: Name,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="Break down by this model's segments or value bins.")
    ] = None,
) -> Answer:
    """Show the lift and the verdict so far. It is safe to look every day."""
    reading = readouts.read(installation, name, model)
    return Answer(reading, summary.of_reading(reading))


@command(app)
def project(installation: Installation, name: Name, options: readouts.Projecting) -> Answer:
    """Project the extra revenue of shipping, as the effect wears off."""
    projection = readouts.project(installation, name, options)
    return Answer(projection, summary.of_projection(projection))


@command(app)
def ship(installation: Installation, name: Name, shipping: lifecycle.Shipping) -> Answer:
    """End the test and write the winner into the placement. A holdback keeps the old page."""
    return _shown(lifecycle.ship(installation, name, shipping))


@command(app)
def end_holdback(installation: Installation, name: Name) -> Answer:
    """Give the placement as it is now to those who were kept on the old page."""
    return _shown(lifecycle.end_holdback(installation, name))


@command(app)
def stop(installation: Installation, name: Name) -> Answer:
    """End the test, or withdraw what it shipped from the placement. The readout is kept."""
    return _shown(lifecycle.stop(installation, name))


@command(app, "list")
def list_experiments(installation: Installation) -> Answer:
    """List the experiments."""
    found = lifecycle.every(installation)
    rows = [[e.name, e.placement, e.audience or "", f"{e.traffic:.0%}", summary.state_of(e)] for e in found]
    grid = Grid("", ["Name", "Placement", "Audience", "Traffic", "State"], rows)
    none = Note("There are no experiments yet. Draft one with `penchant experiments create`.")
    return Answer(found, [grid if rows else none])


@command(app)
def show(installation: Installation, name: Name) -> Answer:
    """Show an experiment's design and state."""
    return _shown(lifecycle.get(installation, name))


@command(app)
def delete(installation: Installation, name: Name) -> Answer:
    """Delete an experiment that enrols nobody, with its readout. What it shipped stays in the placement."""
    was_shipped = lifecycle.delete(installation, name).state == "shipped"
    stays = " What it shipped stays in the placement, until a site file that lacks it is applied."
    return Answer({"deleted": name}, [Note(f"Deleted the experiment {name}.{stays if was_shipped else ''}")])


def _shown(experiment: Experiment) -> Answer:
    return Answer(experiment, summary.of_experiment(experiment))


def _arms(given: Arms) -> list[dict[str, Any]]:
    changed = [*given.content, *given.offers]
    arms: list[dict[str, Any]] = []
    for text in given.arm or dict.fromkeys(["control", *changed]):
        name, _, weight = text.partition("=")
        arms.append({"name": name, "weight": weight or 1, "cost": given.cost.get(name, 0)})
        if name in given.content:
            arms[-1]["content"] = _json("--content", given.content[name])
        if (offers := given.offers.get(name)) is not None:
            sources = [source.strip() for source in offers.split(",") if source.strip()]
            arms[-1]["offers"] = _json("--offers", offers) if offers.startswith("{") else {"sources": sources}
    if unknown := [name for name in [*changed, *given.cost] if all(arm["name"] != name for arm in arms)]:
        raise BadInput(f"{unknown[0]!r} is given content, offers or a cost, but is not one of the arms.")
    if len(arms) < 2:
        raise BadInput("An experiment needs a second arm: give one --content ARM=JSON or --offers ARM=SOURCES.")
    return arms


def _json(option: str, text: str) -> object:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise BadInput(f'{option} needs JSON, such as {{"headline": "Add a bag"}}: {error}.') from None
