"""The audiences that are kept in a Target account."""

from collections.abc import Iterator
from typing import Literal

from penchant.integrations.target.attributes import (
    VALUE_BIN,
    TargetAudience,
    attribute_name,
    chosen_attributes,
)
from penchant.operations.installation import Installation
from penchant.operations.target.snapshot import live_snapshot
from penchant_models.config import Strict
from penchant_models.lifetime.report import BINS


class PushOptions(Strict):
    attribute: tuple[str, ...] = ()
    """Push only the audiences of this profile attribute."""
    dry_run: bool = False
    """Compare with the account, and change nothing."""


class Pushed(Strict):
    name: str
    attribute: str
    value: str
    action: Literal["create", "update", "keep", "conflict"]
    """A conflict is an audience of that name which someone else made. It is left alone."""


def target_audiences(installation: Installation, attributes: tuple[str, ...] = ()) -> list[TargetAudience]:
    """One for each value bin, segment and audience, or for those of the attributes named."""
    every = list(_target_audiences(installation))
    chosen = set(chosen_attributes([audience.attribute for audience in every], attributes))
    return [audience for audience in every if audience.attribute in chosen]


def push(installation: Installation, options: PushOptions) -> list[Pushed]:
    import httpx

    from penchant.integrations.target.account import Account, AdminApi

    account, wanted, done = Account.from_environment(), target_audiences(installation, options.attribute), []
    if not options.dry_run:
        with installation.database.write() as connection:
            installation.log(connection, "push audiences to Target", account.tenant)
    with httpx.Client(timeout=30) as http:
        for audience, action in AdminApi(account, http).push(wanted, dry_run=options.dry_run):
            done.append(Pushed(**audience._asdict(), action=action))
            installation.progress(f"{len(done):,} of {len(wanted):,} audiences, at up to 50 calls a minute")
    return done


def _target_audiences(installation: Installation) -> Iterator[TargetAudience]:
    snapshot = live_snapshot(installation)
    for value_bin in BINS if snapshot.value_bin_tags else ():
        yield TargetAudience(f"Penchant value: {value_bin}", VALUE_BIN, value_bin)
    for name, scorer in snapshot.propensity_scorers.items():
        for segment in scorer.segments.names:
            yield TargetAudience(f"Penchant segment: {name}: {segment}"[:255], attribute_name("segment", name), segment)
    for name in snapshot.rules:
        yield TargetAudience(f"Penchant audience: {name}", attribute_name("audience", name), "true")
