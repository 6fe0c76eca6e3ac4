"""`penchant report`"""

from pathlib import Path
from typing import Annotated

import typer

from penchant.cli.command import command
from penchant.cli.options import ModelName, VersionNumber
from penchant.cli.output import Answer
from penchant.operations.installation import Installation
from penchant_models.errors import BadInput
from penchant_models.summary import Note

app = typer.Typer()


@command(app, "report")
def write_report(
    installation: Installation,
    model: ModelName,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The file to write, ending in .html.")],
    version: VersionNumber = None,
) -> Answer:
    """Write a model's figures and plots as one HTML file, which opens anywhere without a server."""
    from penchant.console.report import report

    if out.suffix.lower() not in (".html", ".htm"):
        raise BadInput(f"A report is a web page, so end its name in .html, not {out.name!r}.", "out")
    out.expanduser().write_bytes(report(installation, model, version).encode())
    return Answer({"out": out}, [Note(f"Wrote {out}.")])
