"""`penchant drift`"""

from typing import Annotated

import typer

from penchant.cli.command import command
from penchant.cli.output import Answer
from penchant.domain.drift import DAYS
from penchant.operations import drift
from penchant.operations.installation import Installation
from penchant_models.summary import Note

app = typer.Typer()


@command(app, "drift")
def show_drift(
    installation: Installation,
    model: Annotated[str | None, typer.Argument(metavar="[MODEL]", help="By default, every live one.")] = None,
    days: Annotated[float, typer.Option(metavar="X", help="How far back to take sessions.")] = DAYS,
) -> Answer:
    """Compare live features, scores, segments and conversion with what a propensity model learned from."""
    names = [model] if model else [version.name for version in drift.live_models(installation)]
    reports = [drift.check(installation, name, days) for name in names]
    blocks = [block for report in reports for block in drift.summarise(drift.titled(installation, report))]
    return Answer(reports, blocks or [Note("No propensity model is live.")])
