"""Measures a rule on the journal's latest decisions, which hold what a model's rows lack: carts and customers."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from operator import attrgetter
from typing import Any

from sqlalchemy import Row

from penchant.domain.placements import Audience
from penchant.operations.installation import Installation
from penchant.operations.rule_checks import faults_in
from penchant.operations.target.snapshot import live_snapshot
from penchant.serving.catalogue import Catalogue
from penchant.serving.facts import Visitor, facts_of
from penchant.serving.profiles import PURCHASES, Profile, read_profiles
from penchant.serving.sessions import Session
from penchant.serving.snapshot import Snapshot
from penchant.storage import recent
from penchant.storage.hot.records import apply
from penchant.storage.results.credits import CLOCKS_APART
from penchant_models.audiences.rule import Rule
from penchant_models.config import Strict
from penchant_models.errors import BadInput
from penchant_models.estimates import Estimate

DAYS = 30
MAX_DECISIONS = 5000
NOT_JOURNALLED = ("session.viewing", "session.views")


class ConditionReach(Strict):
    condition: str
    holds: float
    """The share of decisions at which it held."""
    known: float
    """The share at which there was a value to test."""


class RecentReach(Strict):
    decisions: int
    sessions: int
    matched: int = 0
    """The sessions in which the rule held at some decision."""
    reach: Estimate | None = None
    rate: Estimate | None = None
    """The share of those sessions that bought afterwards."""
    usual_rate: Estimate | None = None
    """The share of all sessions that bought."""
    conditions: list[ConditionReach]
    notes: list[str]


def measure(installation: Installation, rule: Rule) -> RecentReach:
    """Tries a rule on the latest decisions, with today's models and traits. A server calls it with `apart`."""
    audience = Audience(name="measured", rule=rule)
    with installation.database.read() as connection:
        for fault in faults_in(connection, rule):
            raise BadInput(fault, "rule")
        since = recent.start_of_latest(connection, installation.now() - timedelta(days=DAYS), MAX_DECISIONS)
        made, sold = recent.decisions_since(connection, since), recent.orders_since(connection, since)
    if not made:
        return RecentReach(decisions=0, sessions=0, conditions=[], notes=[])
    live = live_snapshot(installation)
    snapshot = Snapshot(live.configuration.model_copy(update={"audiences": (audience,)}), live.models.values())
    folded, holds, known = snapshot.rules[audience.name], Counter[int](), Counter[int]()
    began, entered = dict[str, datetime](), dict[str, datetime]()
    for row, facts in zip(made, _facts(installation, snapshot, made), strict=True):
        began.setdefault(row.session_id, row.at)
        if folded.matches(facts):
            entered.setdefault(row.session_id, row.at)
        for place, test in enumerate(folded.conditions):
            holds[place] += test.holds(facts.get(test.feature))
            known[place] += facts.get(test.feature) is not None
    orders = recent.orders_by_owner(sold, made, attrgetter("session_id"))

    def rate(starts: dict[str, datetime]) -> Estimate | None:
        bought = sum(
            any(order.state == "sold" and order.at >= at - CLOCKS_APART for order in orders.get(session, ()))
            for session, at in starts.items()
        )
        return Estimate.of_share(bought / len(starts), len(starts)) if starts else None

    return RecentReach(
        decisions=len(made),
        sessions=len(began),
        matched=len(entered),
        reach=Estimate.of_share(len(entered) / len(began), len(began)),
        rate=rate(entered),
        usual_rate=rate(began),
        conditions=[
            ConditionReach(condition=test.describe(), holds=holds[place] / len(made), known=known[place] / len(made))
            for place, test in enumerate(rule.conditions)
        ],
        notes=[
            f"The journal does not keep {name}, so its condition fails here. On your pages it works."
            for name in NOT_JOURNALLED
            if name in folded.features
        ],
    )


def _facts(installation: Installation, snapshot: Snapshot, made: Sequence[Row[Any]]) -> Iterator[dict[str, object]]:
    """What rules can test at each decision, worked out as serving does."""
    is_priced = not snapshot.tested.isdisjoint(["cart.value", "cart.categories"])
    catalogue = Catalogue.read(installation.database) if is_priced else Catalogue()
    customers = list({row.customer_id for row in made if row.customer_id})
    profiles = read_profiles(installation.database, customers, snapshot.profile_sources)
    for row in made:
        at, profile = row.at.timestamp(), None
        if row.customer_id:
            record = apply({}, profiles[row.customer_id])
            # What they bought later must not pick them out, or the rule would seem to foresee it.
            profile = Profile(record | {PURCHASES: [entry for entry in record.get(PURCHASES, ()) if entry[0] < at]})
        session = Session(row.features, row.cart, [], (), row.customer_id)
        visitor = Visitor(session, at, consents=True, customer_id=row.customer_id, profile=profile)
        facts = facts_of(snapshot, catalogue, visitor, None)
        if not all(name in facts or name.startswith("customer.") for name in snapshot.tested):
            snapshot.propensities.score(visitor.features, facts, explain=False)
            snapshot.propensities.effects(visitor.features, facts, explain=False)
        if row.value_bin:
            facts["customer.value_bin"] = row.value_bin
        yield facts | dict.fromkeys(NOT_JOURNALLED)
