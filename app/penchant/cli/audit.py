"""`penchant audit`"""

from typing import Annotated

import typer

from penchant.cli.command import command
from penchant.cli.options import ModelName, VersionNumber
from penchant.cli.output import Answer
from penchant.domain.audit import LogQuery
from penchant.operations import audit
from penchant.operations.installation import Installation
from penchant_models.summary import Grid, Note

app = typer.Typer()
_audit = typer.Typer(no_args_is_help=True, help="See who changed what, and how sensitive groups are treated.")
app.add_typer(_audit, name="audit")


@command(_audit)
def log(installation: Installation, query: LogQuery) -> Answer:
    """List who changed or promoted what, newest first."""
    entries = audit.log(installation, query)
    rows = [[str(e.id), f"{e.at:%Y-%m-%d %H:%M:%S}", e.actor, e.action, e.subject] for e in entries]
    grid = Grid("", ["Id", "When (UTC)", "Who", "Action", "Subject"], rows)
    return Answer(entries, [grid if rows else Note("The log has no such entries.")])


@command(_audit)
def groups(
    installation: Installation,
    model: ModelName,
    audience: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="By default, all. Can be repeated.")
    ] = None,
    version: VersionNumber = None,
) -> Answer:
    """Show each sensitive group's scores, calibration and share of audiences, and the features that stand in."""
    found = audit.groups(installation, model, audience or (), version)
    return Answer(found, list(audit.summarise(found)))
