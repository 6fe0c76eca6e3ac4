"""Four weeks of simulated visitors. Their decisions are the real code's; what they then do is planted.

Three things are there to be found: an experiment's arm that sells more, a pitch at the checkout for each kind of
traveller, and a last-minute sale in the final week.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from pydantic import JsonValue

from penchant.domain.decision_ids import new_decision_id
from penchant.domain.decisions import Decision, DecisionRequest
from penchant.domain.experiments import Arm, Design
from penchant.domain.jobs import JobRequest
from penchant.domain.placements import Experience, OfferRules, Placement
from penchant.operations import site
from penchant.operations.experiments import learning, lifecycle
from penchant.operations.installation import Installation
from penchant.operations.jobs import control, uploads
from penchant.serving.choice import choose
from penchant.serving.decide import journal_entry
from penchant.serving.facts import Visitor
from penchant.serving.journal import Decided
from penchant.serving.sessions import DECISIONS, Session, change_by_request
from penchant.serving.watcher import Watcher
from penchant.storage import exposures
from penchant.storage.decisions import add_decisions
from penchant.storage.events import EventRow
from penchant.storage.intake import add_events
from penchant_models.simulated.bookings import OUTCOMES, planted, simulate_visits

DAYS, TESTED_DAYS, PLANNED_DAYS, SALE_DAYS = 28, 17, 21, 7
DAILY_VISITORS = 340
EXPERIMENT, WINNER, CHECKOUT = "pay-later-test", "pay-later", "checkout"
PLANTED_LIFT = 0.2
"""In the winning arm, the chance of each purchase is this much higher."""
PERSONAL = "checkout-pitches"
PITCHES = {
    "family holiday": ("travel-insurance", "Cover the whole family"),
    "last-minute trip": ("fast-track", "Short of time? Skip the queue"),
    "couple planning ahead": ("dinner-for-two", "Book a table for your first night"),
}
"""For each kind of traveller, the item and headline that win them over. Everybody else prefers the usual offers."""
_LEARNS_AT_AGES = (DAYS, 23, TESTED_DAYS, 10, 0)
"""A server learns every few minutes, which would take a demo too long."""
_BUSY = (1.1, 1.1, 1.05, 1.0, 0.9, 0.8, 1.05)
_IDLE_CLICKS, _CHECKOUT_SALES, _RIGHT_PITCH_SALES, _WRONG_PITCH_SALES = 0.12, 0.25, 0.65, 0.1
_LAST_EXTRA_PRICE = 45
_DAY = timedelta(days=1)


def simulate(installation: Installation, placement: str, daily_visitors: int = DAILY_VISITORS) -> None:
    """Adds a checkout placement and two running experiments, and fills the journal up to now.

    No server may be running, since one adds up each past hour only once.
    """
    now, random = installation.now(), np.random.default_rng(0)
    cross_sell = Experience(name="goes-well-with", offers=OfferRules(max_price=_LAST_EXTRA_PRICE))
    site.save_placement(installation, Placement(name=CHECKOUT, experiences=(cross_sell,), holdback=0))
    watcher = Watcher(installation.database, 0, installation.settings.client_code)
    watcher.catalogue, _ = watcher.read_catalogue()

    def days_ago(age: int) -> Installation:
        return replace(installation, now=lambda: now - age * _DAY)

    lifecycle.start(days_ago(DAYS), lifecycle.save(days_ago(DAYS), _personal_design()).name)
    for first, last in pairwise(_LEARNS_AT_AGES):
        if first == TESTED_DAYS:
            lifecycle.start(days_ago(first), lifecycle.save(days_ago(first), _design(placement)).name)
        watcher.snapshot = watcher.read_snapshot()
        shop = _Shop(watcher, placement, random, f"day-{DAYS - first}")
        for age in range(first, last, -1):
            visits = _visits(round(daily_visitors * _BUSY[age % 7]), random, sale=age <= SALE_DAYS)
            shop.open_for_a_day(now - age * _DAY, visits)
        with installation.database.write() as connection:
            add_decisions(connection, [entry.row for entry in shop.decisions])
            exposures.record(connection, [entry.exposure for entry in shop.decisions if entry.exposure])
            add_events(connection, shop.events)
        learning.learn(days_ago(last), PERSONAL)


def queue_retraining(installation: Installation, bookings: Path) -> None:
    """Leaves a file to start from, and a job whose version can be promoted. The server runs it once it is up."""
    with bookings.open("rb") as file:
        upload = uploads.save(installation, bookings.name, file)
    outcome, *others = OUTCOMES
    options: dict[str, JsonValue] = {"target": outcome, "drop": [*others], "offer": outcome, "sensitive": ["channel"]}
    control.start(installation, JobRequest(kind="propensity", data=upload.id, options=options, promote=False))


def _design(placement: str) -> Design:
    content = {"headline": "Add it now, pay later", "text": "Extras are charged on the day you fly."}
    return Design(
        name=EXPERIMENT,
        description="Travellers add more extras if they can pay on the day they fly. (Simulated.)",
        placement=placement,
        planned_days=PLANNED_DAYS,
        arms=(Arm(name="control"), Arm(name=WINNER, content=dict(content))),
    )


def _personal_design() -> Design:
    arms = (
        Arm(name=item, content={"headline": headline}, offers=OfferRules(pinned=(item,)))
        for item, headline in PITCHES.values()
    )
    return Design(
        name=PERSONAL,
        description="Each kind of traveller has their own last extra. (Simulated.)",
        placement=CHECKOUT,
        allocation="personal",
        window_hours=0.1,
        arms=(Arm(name="control"), *arms),
    )


def _chance_at_checkout(decision: Decision, traveller: str) -> float:
    """That of buying the first offer."""
    arm = decision["experiment"]["arm"] if decision["experiment"] else "control"
    if arm == "control":
        return _CHECKOUT_SALES
    return _RIGHT_PITCH_SALES if traveller in PITCHES and PITCHES[traveller][0] == arm else _WRONG_PITCH_SALES


def _visits(count: int, random: np.random.Generator, *, sale: bool) -> pl.DataFrame:
    """Simulates visits. In the sale, half of the visitors are about to travel."""
    hurried = pl.Series(random.random(count) < (0.5 if sale else 0))
    notice = pl.when(hurried).then(pl.Series(random.integers(0, 8, count))).otherwise("days_to_travel")
    return simulate_visits(count, random).with_columns(days_to_travel=notice)


class _Shop:
    """The site as it stands, and the journal's rows that its visitors leave."""

    def __init__(self, watcher: Watcher, placement: str, random: np.random.Generator, name: str) -> None:
        assert watcher.snapshot
        self.snapshot, self.catalogue = watcher.snapshot, watcher.catalogue
        self.placement, self.random, self.name = placement, random, name
        self.decisions: list[Decided] = []
        self.events: list[EventRow] = []

    def open_for_a_day(self, start: datetime, visits: pl.DataFrame) -> None:
        arrivals = np.sort(self.random.uniform(0.001, 0.99, visits.height))
        for features, chances, arrival in zip(visits.to_dicts(), planted(visits).to_dicts(), arrivals, strict=True):
            self._visit(start + float(arrival) * _DAY, features, chances)

    def _visit(self, at: datetime, features: dict[str, Any], chances: dict[str, Any]) -> None:
        who = f"{self.name}-{len(self.decisions)}"
        request = DecisionRequest(session_id=who, visitor_id=who, placement=self.placement, features=features, limit=3)
        decision = self._decide(request, at, 1)
        lift = PLANTED_LIFT if decision["experiment"] and decision["experiment"]["arm"] == WINNER else 0
        bought = [item for item in OUTCOMES if self.random.random() < chances[item] * (1 + lift)]
        self._act(request, decision, at, bought)
        if bought:
            at, request = at + timedelta(minutes=3), request.model_copy(update={"placement": CHECKOUT, "cart": bought})
            decision = self._decide(request, at, 2)
            extras = self._first_offer(decision, _chance_at_checkout(decision, chances["traveller"]))
            self._act(request, decision, at, extras)

    def _first_offer(self, decision: Decision, chance: float) -> list[str]:
        """It draws even if nothing is offered, so that later visitors do not depend on the offers."""
        is_taken = self.random.random() < chance
        return [offer["item"] for offer in decision["offers"][:1] if is_taken]

    def _decide(self, request: DecisionRequest, at: datetime, sequence: int) -> Decision:
        now = at.timestamp()
        visitor = Visitor(Session.after(change_by_request(request, None, now)), now, consents=True)
        visitor.session.features[DECISIONS] = sequence
        choice = choose(self.snapshot, self.catalogue, request, visitor)
        choice.decision["decision_id"] = new_decision_id(request.session_id, now)
        self.decisions.append(journal_entry(self.snapshot, request, visitor, choice, at, True))
        return choice.decision

    def _act(self, request: DecisionRequest, decision: Decision, at: datetime, bought: Sequence[str]) -> None:
        looked_at = bought or self._first_offer(decision, _IDLE_CLICKS)
        for minutes, kind, items in ((1, "click", looked_at), (2, "purchase", bought)):
            if items:
                prices = {item: self.catalogue.listing(item).price or 0 for item in items}
                row = EventRow(
                    id=f"{self.name}-{len(self.events)}",
                    type=kind,
                    at=at + timedelta(minutes=minutes),
                    received_at=at + timedelta(minutes=minutes),
                    session_id=request.session_id,
                    visitor_id=request.visitor_id,
                    decision_id=decision["decision_id"],
                    value=sum(prices.values()) if kind == "purchase" else None,
                    items=[{"item": item, "quantity": 1, "price": price} for item, price in prices.items()],
                )
                self.events.append(row)
