"""The commands that `penchant customers` and `penchant visitors` share."""

from pathlib import Path
from typing import Annotated

import typer

from penchant.cli.command import command
from penchant.cli.output import Answer
from penchant.domain.people import IdKind
from penchant.operations import hot_state, people
from penchant.operations.installation import Installation
from penchant.tables.replacing import replacing
from penchant_models.summary import Block, Facts, Note

PersonId = Annotated[str, typer.Argument(metavar="ID", help="The id, as your pages and files have it.")]
PersonIds = Annotated[list[str], typer.Argument(metavar="ID...", help="Many at once are quicker than one by one.")]
JsonOut = Annotated[Path | None, typer.Option(metavar="FILE", help="The JSON file to write.")]


def commands(kind: IdKind) -> typer.Typer:
    app = typer.Typer()

    @command(app)
    def export(installation: Installation, person_id: PersonId, out: JsonOut = None) -> Answer:
        """Gather everything that is held on them, with their linked sessions."""
        dossier = people.export(installation, kind, person_id)
        blocks = _counted(
            {table: len(rows) for table, rows in dossier.rows.items()}, f"Nothing is held on this {kind}."
        )
        if dossier.erased_at:
            blocks.append(Note(f"They were erased on {dossier.erased_at:%Y-%m-%d at %H:%M} UTC."))
        if hot_state.is_in_a_server(installation):
            lacking = "Live sessions are in the server's memory, and left out. Export from the console to include them."
            blocks.append(Note(lacking, "warning"))
        if out:
            with replacing(out) as file:
                file.write(dossier.model_dump_json(indent=2).encode())
            blocks.append(Note(f"Wrote {out}."))
        elif dossier.rows:
            blocks.append(Note("For the rows themselves, add --out FILE or --json.", "quiet"))
        return Answer(dossier, blocks)

    @command(app)
    def erase(installation: Installation, person_ids: PersonIds) -> Answer:
        """Erase them everywhere, for good, and keep them out of later trainings."""
        erased = people.erase(installation, kind, person_ids)
        blocks = _counted(erased.rows, "Nothing was held under that id. Ids are matched exactly, with their case.")
        if erased.shared_devices:
            blocks.append(Note(f"Shared devices, on which other customers' rows stay: {erased.shared_devices:,}."))
        if erased.uploads:
            blocks.append(Note(f"Uploads deleted, since they may have held the {kind}: {erased.uploads:,}.", "warning"))
        return Answer(erased, [*blocks, Note("Erased. Trainings and restores will leave them out.", "good")])

    return app


def _counted(rows: dict[str, int], if_none: str) -> list[Block]:
    return [Facts("Rows", {table: f"{count:,}" for table, count in rows.items()}) if rows else Note(if_none)]
