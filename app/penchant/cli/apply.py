"""`penchant apply`"""

import difflib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from penchant.cli.command import command
from penchant.cli.output import Answer
from penchant.domain.placements import Audience, Placement
from penchant.operations import site
from penchant.operations.installation import Installation
from penchant_models.summary import Note

app = typer.Typer()


@command(app)
def apply(
    installation: Installation,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A TOML file of audiences and placements.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check the file and show the changes only.")] = False,
    prune: Annotated[bool, typer.Option("--prune", help="Also delete what the file does not name.")] = False,
) -> Answer:
    """Set up audiences and placements from a file, whole or not at all."""
    changes, notes = site.apply(installation, site.read_site(file), prune=prune, dry_run=dry_run)
    closing = "Nothing to change." if not changes else "A dry run: nothing was changed." if dry_run else "Applied."
    blocks = [note for change in changes for note in _described(change)]
    warnings = [Note(note, "warning") for note in notes]
    return Answer({"dry_run": dry_run, "changes": changes, "notes": notes}, [*blocks, *warnings, Note(closing)])


def _described(change: site.Change) -> Iterator[Note]:
    yield Note(f"{change.action.capitalize()} the {change.noun} {change.name}")
    for line in difflib.ndiff(_lines(change.before), _lines(change.after)):
        if line[0] in "+-":
            yield Note(f"  {line}", "good" if line[0] == "+" else "warning")


def _lines(document: Audience | Placement | None) -> list[str]:
    if document is None:
        return []
    if isinstance(document, Audience):
        return [line for line in (document.description, document.rule.describe(), "public" * document.public) if line]
    experiences = [
        e.model_dump_json(exclude_defaults=True, exclude={"picks": {"__all__": {"policy"}}})
        for e in document.experiences
    ]
    return [*experiences, f"holdback {document.holdback:.1%}", f"explore {document.explore:.1%}"]
