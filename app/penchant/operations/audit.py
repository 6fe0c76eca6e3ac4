"""Who changed what, and how a model and the audiences treat sensitive groups."""

from collections.abc import Iterator, Sequence

from penchant.domain.audit import AudienceAudit, GroupsAudit, LogQuery
from penchant.domain.kinds import PROPENSITY
from penchant.operations import models, site
from penchant.operations.installation import Installation
from penchant.storage import audit
from penchant_models.errors import BadInput, Option
from penchant_models.summary import Block, Grid, Note, estimated


def log(installation: Installation, query: LogQuery) -> list[audit.Entry]:
    with installation.database.read() as connection:
        return audit.latest(connection, **dict(query))


def groups(
    installation: Installation, model: str, audiences: Sequence[str] = (), version: int | None = None
) -> GroupsAudit:
    """Audits the audiences that are named, or else all of them, by sensitive group."""
    from penchant.training.propensity.groups import audit_audiences

    stored = models.stored(installation, model, version).of(PROPENSITY)
    number, columns = stored.version.version, stored.report.audits
    if not columns:
        raise BadInput(
            f"{model} version {number} has no sensitive column. Train it with {Option('sensitive')}.", "model"
        )
    wanted = [site.audience(installation, name) for name in audiences] or site.current(installation).audiences
    found = audit_audiences(stored, wanted, installation.now())
    measured = {(each.audience, each.column) for each in found}
    notes = [
        f"{audience.name} cannot be measured by {by.column}: the model's rows lack what its rule tests, and pages "
        f"do not send {by.column}."
        for audience in wanted
        for by in columns
        if (audience.name, by.column) not in measured
    ]
    return GroupsAudit(model=model, version=number, columns=columns, audiences=tuple(found), notes=tuple(notes))


def summarise(found: GroupsAudit) -> Iterator[Block]:
    from penchant_models.propensity.summary import calibration_by_group, stand_ins

    for column in found.columns:
        yield calibration_by_group(column)
        yield stand_ins(column)
    yield from map(_audience, found.audiences)
    yield from (Note(note, "warning") for note in found.notes)


def _audience(found: AudienceAudit) -> Block:
    rows = "held-out rows" if found.source == "training" else "recent sessions"
    title = f"{found.audience} by {found.column}: {found.members:,} {rows}"
    if not found.groups:
        return Note(f"{title}, which is too few to describe.", "quiet")
    cells = [
        [
            group.group,
            f"{group.of_everyone:.1%}",
            *(estimated(share, ".1%") for share in (group.of_audience, group.reach)),
        ]
        for group in found.groups
    ]
    return Grid(title, ["Group", "Share of everyone", "Share of the audience", "Reach in the group"], cells)
