"""Changing audiences and placements. Every change is checked against the whole site, and made whole or not at all."""

import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

from pydantic import ValidationError
from sqlalchemy import Connection

from penchant.domain import shipping
from penchant.domain.errors import Conflict
from penchant.domain.experiments import Design, Experiment
from penchant.domain.names import with_suffix
from penchant.domain.placements import MAX_AUDIENCES, MAX_PLACEMENTS, Audience, Placement, Site
from penchant.domain.validation import complaints
from penchant.operations.installation import Installation
from penchant.operations.offer_checks import refuse_faults
from penchant.operations.rule_checks import refuse_unknown_names
from penchant.operations.uses import Uses
from penchant.storage import experiments, revisions, site
from penchant.storage.documents import Documents
from penchant_models.audiences.rule import Rule
from penchant_models.config import Strict
from penchant_models.errors import BadInput

Named = TypeVar("Named", Audience, Placement)
MAX_SITE_BYTES = 5_000_000
_NO_SEGMENT = "This version has no such segment."
_ORDINARY = "no longer has a rule whose visitors clearly buy more than the rest."


class Change(Strict):
    action: Literal["add", "change", "delete"]
    noun: str
    name: str
    before: Audience | Placement | None
    after: Audience | Placement | None


class Applied(NamedTuple):
    changes: list[Change]
    notes: list[str]
    """Where the site disagrees with what an experiment has shipped."""


def current(installation: Installation) -> Site:
    with installation.database.read() as connection:
        return _site_of(site.audiences.all(connection), site.placements.all(connection))


def _site_of(audiences: Mapping[str, Audience], placements: Mapping[str, Placement]) -> Site:
    return Site.model_construct(audiences=tuple(audiences.values()), placements=tuple(placements.values()))


def audience(installation: Installation, name: str) -> Audience:
    with installation.database.read() as connection:
        return site.audiences.get(connection, name)


def placement(installation: Installation, name: str) -> Placement:
    with installation.database.read() as connection:
        return site.placements.get(connection, name)


def users_of_audience(installation: Installation, name: str) -> list[Placement | Design]:
    """The placements and experiments whose visitors its rule helps to choose."""
    with installation.database.read() as connection:
        return [user for user in Uses.read(connection).users_of("audience", name) if not isinstance(user, Audience)]


def save_audience(installation: Installation, audience: Audience) -> Audience:
    """An audience saved by hand no longer follows a model's segment."""
    own = audience.model_copy(update={"model": None})
    _put(installation, site.audiences, own)
    return own


def save_placement(installation: Installation, placement: Placement) -> Placement:
    _put(installation, site.placements, placement)
    return placement


def delete_audience(installation: Installation, name: str) -> None:
    _delete(installation, site.audiences, name)


def delete_placement(installation: Installation, name: str) -> None:
    _delete(installation, site.placements, name)


def read_site(path: Path) -> Site:
    if path.stat().st_size > MAX_SITE_BYTES:
        raise BadInput(f"{path} is larger than the limit of {MAX_SITE_BYTES:,} bytes.")
    try:
        return Site.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
    except ValidationError as error:
        raise BadInput(
            "\n  ".join([f"{path} has mistakes, so nothing was changed:", *complaints(error)[:20]])
        ) from None
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path} is not TOML in UTF-8: {error}.") from None


def apply(installation: Installation, wanted: Site, *, prune: bool = False, dry_run: bool = False) -> Applied:
    """Adds and replaces what `wanted` names. `prune` also deletes the rest, but for the audiences of segments.

    `wanted` may have been written before an experiment was shipped, so what it has not changed since stays shipped,
    unless the caller has shown that they saw the site as it is.
    """
    with installation.database.write() as connection:
        revisions.bump(connection, "site")
        before = Uses.read(connection)
        installation.expect("the site", _site_of(before.audiences, before.placements))
        placements, notes = {placement.name: placement for placement in wanted.placements}, []
        for experiment in experiments.shipped(connection) if installation.seen in (None, "*") else ():
            if (name := experiment.placement) in placements:
                placements[name], said = _with_ship(placements[name], before.placements[name], experiment)
                notes += said
        changes = [
            *_differences("audience", before.audiences, wanted.audiences, prune),
            *_differences("placement", before.placements, placements.values(), prune),
        ]
        _make(installation, connection, before, changes)
        if dry_run or not changes:
            connection.rollback()
    return Applied(changes, notes)


def _with_ship(wanted: Placement, live: Placement, experiment: Experiment) -> tuple[Placement, list[str]]:
    assert experiment.shipment
    experiences = shipping.upheld(experiment.shipment, live.experiences, wanted.experiences)
    shipped, notes = f"what the experiment {experiment.name} shipped in the placement {live.name}", []
    if kept := [one.name for one in experiences if one not in wanted.experiences]:
        notes.append(
            f"The file lacks {shipped}, which stays in: {', '.join(kept)}. "
            "Copy it into the file from `penchant placements list --json`, or stop the experiment to withdraw it."
        )
    if lost := shipping.overwritten(experiment.shipment, live.experiences, experiences):
        notes.append(f"The file replaces {shipped}, in: {', '.join(lost)}.")
    return shipping.placed(wanted, experiences), notes


def rewrite(installation: Installation, connection: Connection, placement: Placement) -> None:
    """Ships or withdraws, within the caller's change. The checks for slips of the hand must not stand in the way."""
    uses = Uses.read(connection)
    uses.refuse_if_dangling(placement)
    if placement != uses.placements[placement.name]:
        site.placements.put(connection, placement.name, placement)
        installation.log(connection, "change placement", placement.name)


def _put(installation: Installation, documents: Documents[Named], document: Named) -> None:
    with installation.database.write() as connection:
        revisions.bump(connection, "site")
        have = documents.all(connection)
        installation.expect(f"the {documents.noun} {document.name}", have.get(document.name))
        if changes := list(_differences(documents.noun, have, [document], prune=False)):
            _make(installation, connection, Uses.read(connection), changes)
        else:
            connection.rollback()


def _delete(installation: Installation, documents: Documents[Any], name: str) -> None:
    with installation.database.write() as connection:
        revisions.bump(connection, "site")
        doomed = documents.get(connection, name)
        installation.expect(f"the {documents.noun} {name}", doomed)
        change = Change(action="delete", noun=documents.noun, name=name, before=doomed, after=None)
        _make(installation, connection, Uses.read(connection), [change])


def _differences(noun: str, have: Mapping[str, Named], wanted: Iterable[Named], prune: bool) -> Iterable[Change]:
    named = {document.name: document for document in wanted}
    for name, after in named.items():
        if (before := have.get(name)) != after:
            yield Change(action="change" if before else "add", noun=noun, name=name, before=before, after=after)
    for name, before in have.items():
        if prune and name not in named and not (isinstance(before, Audience) and before.model):
            yield Change(action="delete", noun=noun, name=name, before=before, after=None)


def _make(installation: Installation, connection: Connection, before: Uses, changes: list[Change]) -> None:
    for change in changes:
        documents: Documents[Any] = site.audiences if change.noun == "audience" else site.placements
        if change.after is None:
            documents.delete(connection, change.name)
        else:
            documents.put(connection, change.name, change.after)
        installation.log(connection, f"{change.action} {change.noun}", change.name)
    after = Uses.read(connection)
    for change in changes:
        if change.after is None:
            after.refuse_if_used(change.noun, change.name)
        else:
            after.refuse_if_dangling(change.after)
        if isinstance(change.after, Audience):
            refuse_unknown_names(connection, change.after)
        if isinstance(change.after, Placement):
            refuse_faults(connection, change.after, before.placements.get(change.name), after.audiences)
        if change.before and change.after and _matters(change.before) != _matters(change.after):
            before.refuse_if_under_test(change.noun, change.name)
    if len(after.audiences) > MAX_AUDIENCES or len(after.placements) > MAX_PLACEMENTS:
        raise Conflict(f"A site is limited to {MAX_AUDIENCES:,} audiences and {MAX_PLACEMENTS:,} placements.")


def _matters(document: Audience | Placement) -> Rule | Placement:
    """The part that changes what visitors see."""
    return document.rule if isinstance(document, Audience) else document


def follow_segments(
    connection: Connection, model: str, rules: Mapping[str, Rule], segments: Iterable[str] = ()
) -> list[str]:
    """Brings a model's audiences in step with the `segments` of its live version, and says what was done.

    Only those with `rules` get one. An audience that is in use, or that somebody has made their own by saving it,
    stays as it is.
    """
    uses = Uses.read(connection)
    named = {with_suffix(model, f"-{segment}"): segment for segment in [*rules, *segments]}
    wanted = {name: (segment, rules[segment]) for name, segment in named.items() if segment in rules}
    notes = []
    for name in dict.fromkeys([*wanted, *(name for name, old in uses.audiences.items() if old.model == model)]):
        old, (segment, rule) = uses.audiences.get(name), wanted.get(name, ("", None))
        if old and old.rule == rule:
            continue
        lapse = f"The segment {named[name]} is still there, but {_ORDINARY}" if name in named else _NO_SEGMENT
        if old and (old.model != model or uses.users_of("audience", name)):
            why = "it is in use" if old.model == model else "it was saved by hand"
            now = f"The segment's rule is now: {rule.describe()}." if rule else lapse
            notes.append(f"The audience {name} keeps its rule, since {why}. {now}")
        elif rule is None:
            site.audiences.delete(connection, name)
            notes.append(f"The audience {name} is gone. {lapse}")
        else:
            description = f"The segment {segment} of {model}."
            site.audiences.put(connection, name, Audience(name=name, rule=rule, description=description, model=model))
            notes.append(f"The audience {name} is {'now' if old else 'new'}: {rule.describe()}.")
    return notes
