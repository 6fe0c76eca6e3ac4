"""Looking at versions, and moving the pointer that says which is live."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING

from pydantic import JsonValue
from sqlalchemy import Connection

from penchant.domain.errors import Conflict, NotFound
from penchant.domain.versions import Overview, Version
from penchant.operations import site
from penchant.operations.installation import Installation
from penchant.operations.rule_checks import lost_segments
from penchant.operations.uses import Uses
from penchant.storage import drift, models, revisions, segments
from penchant.storage.pruning import delete_draft
from penchant.storage.webhooks.outbox import announce
from penchant.training.kinds import TRAINERS
from penchant.training.stored import Origin, Stored
from penchant_models.errors import Option
from penchant_models.summary import Block, Facts, Note

if TYPE_CHECKING:
    from penchant_models.fitted import Fitted

ABANDONED_AFTER = timedelta(days=1)
PAUSED = "Unattended promotion is paused until somebody promotes a version or resumes it."


@dataclass(frozen=True)
class Described:
    version: Overview
    fields: dict[str, JsonValue]
    blocks: list[Block]
    notes: list[str]
    """How the data was read, how the version compared with the live one, and what became of the model's audiences."""


class Switched(Version):
    notes: list[str]
    """What became of the model's audiences."""


def versions(installation: Installation) -> list[Version]:
    with installation.database.read() as connection:
        return models.versions(connection)


def live_names(installation: Installation, kind: str) -> list[str]:
    """The live models of a kind, the main one first."""
    with installation.database.read() as connection:
        return models.live_names(connection, kind)


def overviews(installation: Installation, name: str | None = None) -> list[Overview]:
    """The versions of one model or of all, newest first."""
    with installation.database.read() as connection:
        known = models.versions(connection, name)
    return [overview(Stored(installation.database, version)) for version in known]


def overview(model: Stored) -> Overview:
    """A version that cannot be opened, since it is of a later release or has just been deleted, is listed bare."""
    try:
        outcome, report = TRAINERS[model.version.kind].outcome(model), model.report
        source = model.origin.source
    except (Conflict, NotFound):
        return Overview(**vars(model.version))
    return Overview(
        **vars(model.version), outcome=outcome, source=source, figure=report.in_a_line(), warnings=report.warnings()
    )


def stored(installation: Installation, name: str, number: int | None = None) -> Stored:
    """The version of that number; without one the live version, or else the newest."""
    with installation.database.read() as connection:
        return Stored(installation.database, models.find(connection, name, number))


def load(installation: Installation, name: str, number: int | None = None) -> "Fitted":
    model = stored(installation, name, number)
    if number is None and not model.version.live:
        raise Conflict(
            f"{name!r} has no live version. Ask for its newest with {Option('version', model.version.version)}.",
            "version",
        )
    return TRAINERS[model.version.kind].load(model)


def show(installation: Installation, name: str, number: int | None = None) -> Described:
    return describe(stored(installation, name, number))


def describe(model: Stored, changes: Sequence[str] = ()) -> Described:
    """Warnings come last but for the verdict, since that is what a terminal leaves in view."""
    version, notes = overview(model), model.origin.notes
    fields = {**model.report.headline(), **version.model_dump(mode="json"), "notes": [*notes, *changes]}
    facts = {"Predicts": version.outcome, "Source": version.source, "Result": version.figure}
    warnings = [Note(warning, "warning") for warning in version.warnings]
    blocks = [
        *(Note(note, "quiet") for note in notes),
        *(block for block in model.report.summarise() if block not in warnings),
        Facts(version.title, {label: fact for label, fact in facts.items() if fact}),
        *warnings,
        verdict(version),
    ]
    return Described(version, fields, [*blocks, *map(Note, changes)], [*notes, *changes])


def verdict(version: Version) -> Note:
    if not version.gate.passed:
        return Note(f"{version.title} did not pass its gate, and is not live. {version.gate.reason}", "warning")
    if version.waiting:
        return Note(
            f"{version.title} passed its gate, but waits for somebody to promote it. {version.waiting}", "warning"
        )
    if version.live:
        return Note(f"{version.title} is live. {version.gate.reason}", "good")
    return Note(f"{version.title} passed its gate, but is not live. {version.gate.reason}")


def standing(installation: Installation, name: str) -> list[int | None]:
    """What a promotion, rollback or deletion of the model is stamped with."""
    with installation.database.read() as connection:
        return _standing(connection, name)


def _standing(connection: Connection, name: str) -> list[int | None]:
    current, newest = models.find(connection, name), models.versions(connection, name)[0]
    return [current.id, current.live, current.replaced, current.paused, newest.id]


def promote(installation: Installation, name: str, number: int) -> Switched:
    with installation.database.write() as connection:
        revisions.bump(connection, "site")
        installation.expect(f"the model {name}", _standing(connection, name))
        version = models.find(connection, name, number)
        if not version.gate.passed:
            raise Conflict(verdict(version).text)
        if version.live and version.paused:
            _resume(installation, connection, name)
        changes = [] if version.live else go_live(installation, connection, version)
        return Switched(**vars(models.find(connection, name)), notes=changes)


def rollback(installation: Installation, name: str) -> Switched:
    """Returns to the version that the live one replaced. Repeated, it walks further back.

    It pauses unattended promotion, or the next scheduled training would bring the fault straight back.
    """
    with installation.change("roll back", name) as connection:
        installation.expect(f"the model {name}", _standing(connection, name))
        live = models.find(connection, name)
        earlier = next((v for v in models.versions(connection, name) if v.version == live.replaced), None)
        if not live.live or earlier is None:
            raise Conflict(f"{name!r} has no earlier live version to return to.")
        models.pause(connection, name, paused=True)
        changes = _switch(installation, connection, earlier, earlier.replaced)
        return Switched(**vars(models.find(connection, name)), notes=[*changes, PAUSED])


def resume(installation: Installation, name: str) -> Version:
    """Lets the next unattended version go live if it earns it. Those that wait already stay as they are."""
    with installation.database.write() as connection:
        revisions.bump(connection, "site")
        installation.expect(f"the model {name}", _standing(connection, name))
        if models.find(connection, name).paused:
            _resume(installation, connection, name)
        return models.find(connection, name)


def _resume(installation: Installation, connection: Connection, name: str) -> None:
    models.pause(connection, name, paused=False)
    installation.log(connection, "resume promotion", name)


def go_live(installation: Installation, connection: Connection, version: Version) -> list[str]:
    """Says what became of the model's audiences."""
    before = models.find(connection, version.name)
    installation.log(connection, "promote", version.title)
    models.pause(connection, version.name, paused=False)
    return _switch(installation, connection, version, before.version if before.live else None)


def _switch(installation: Installation, connection: Connection, version: Version, replaced: int | None) -> list[str]:
    before = models.find(connection, version.name)
    previous = {"previous_version": before.version if before.live else None}
    announce(connection, "model.live", version.announced | previous, installation.now())
    models.point_at(connection, version, replaced)
    origin = Origin.model_validate_json(models.read_part(connection, version, "origin") or b"")
    names = segments.names(connection, [version.id])
    return site.follow_segments(connection, version.name, origin.audiences, names) + lost_segments(connection, version)


def delete(installation: Installation, name: str) -> None:
    with installation.change("delete model", name) as connection:
        installation.expect(f"the model {name}", _standing(connection, name))
        site.follow_segments(connection, name, {})
        Uses.read(connection).refuse_if_used("model", name)
        doomed = [version.id for version in models.versions(connection, name)]
        models.withdraw(connection, doomed)
        models.remove_model(connection, name)
        drift.reports.discard(connection, name)
        segments.titles.discard(connection, name)
    for version_id in doomed:
        delete_draft(installation.database, version_id)


def prune(installation: Installation, name: str) -> None:
    """Deletes the model's oldest versions, and the drafts that killed runs left."""
    with installation.database.write() as connection:
        revisions.bump(connection, "site")
        live = models.find(connection, name)
        old = models.versions(connection, name)[installation.settings.versions_kept :]
        doomed = [version.id for version in old if version.version not in (live.version, live.replaced)]
        models.withdraw(connection, doomed)
        abandoned = models.drafts_before(connection, installation.now() - ABANDONED_AFTER)
    for version_id in {*doomed, *abandoned}:
        delete_draft(installation.database, version_id)
