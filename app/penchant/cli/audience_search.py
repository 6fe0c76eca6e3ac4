"""`penchant audiences find` and `measure`"""

from collections.abc import Iterator
from typing import Annotated

import typer
from pydantic import ValidationError

from penchant.cli.command import command
from penchant.cli.options import ModelName, VersionNumber
from penchant.cli.output import Answer
from penchant.domain.validation import first_complaint
from penchant.operations import audience_search, site
from penchant.operations.audience_search import FindOptions, FoundForArm, Measured
from penchant.operations.installation import Installation
from penchant_models.audiences.rule import Rule
from penchant_models.errors import BadInput
from penchant_models.summary import Block, Facts, Note, shown, with_interval
from penchant_models.uplift.summary import summarise_rule

app = typer.Typer()


@command(app)
def find(installation: Installation, model: ModelName, options: FindOptions, version: VersionNumber = None) -> Answer:
    """Search for the best readable rule that reaches a share of visitors, and save it as an audience."""
    found = audience_search.find(installation, model, options, version)
    ending = Note(f"Saved the audience {found.name}.", "good") if found.saved else Note("Nothing was saved.", "quiet")
    if isinstance(found, FoundForArm):
        return Answer(found, [*summarise_rule(found), *(Note(note, "warning") for note in found.notes), ending])
    return Answer(found, [*_blocks(found), ending])


@command(app)
def measure(
    installation: Installation,
    model: ModelName,
    audience: Annotated[str | None, typer.Argument(metavar="[AUDIENCE]", help="A saved audience's name.")] = None,
    rule: Annotated[str | None, typer.Option(metavar="JSON", help="A rule, in place of a saved audience.")] = None,
    version: VersionNumber = None,
) -> Answer:
    """Show the reach, rate and lift of any audience on a model's held-out rows."""
    if (audience is None) == (rule is None):
        raise BadInput("Give either the name of an audience or --rule.")
    tested = _parse(rule or "") if audience is None else site.audience(installation, audience).rule
    measured = audience_search.measure(installation, model, tested, version)
    return Answer(measured, _blocks(measured))


def _parse(text: str) -> Rule:
    try:
        return Rule.model_validate_json(text)
    except ValidationError as error:
        field, fault = first_complaint(error)
        raise BadInput(f"--rule {field}".rstrip() + f": {fault}.") from None


def _blocks(report: Measured) -> Iterator[Block]:
    for place, clause in enumerate(report.rule.any):
        yield Note(("or " if place else "   ") + "\n     and ".join(clause.phrases()))
    rate = with_interval(report.rate, report.rate_low, report.rate_high, ".1%")
    facts = {
        "Reach": with_interval(report.reach, report.reach_low, report.reach_high, ".1%"),
        "Rate": f"{rate}, against {report.base_rate:.1%} for everyone",
        "Lift": with_interval(report.lift, report.lift_low, report.lift_high, ".2f"),
        "Model's lift at this reach": shown(report.model_lift, ".2f"),
        "Share of that gain kept": shown(report.lift_kept, ".0%"),
    }
    rows = f"{report.held_out_rows:,} held-out rows of {report.model} version {report.version}"
    yield Facts(f"On {rows}, with 95% intervals", facts)
    if not report.above_average:
        yield Note("These visitors do not clearly buy more than the rest.", "warning")
    yield from (Note(note, "warning") for note in report.notes)
