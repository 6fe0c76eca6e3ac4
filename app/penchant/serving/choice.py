"""The decision itself: score, match audiences, pick the experience and the arm, and fill the offers.

It reads one snapshot and one visitor, waits for nothing and stores nothing, so a preview is the very same code.
"""

from collections.abc import Callable, Container
from dataclasses import dataclass, field

import mmh3
from pydantic import JsonValue

from penchant.domain.decisions import Customer, Decision, DecisionRequest
from penchant.domain.errors import NotFound
from penchant.domain.experiments import Arm, Assignment, Experiences, Experiment
from penchant.domain.placements import Experience, OfferRules, Placement
from penchant.serving.catalogue import Catalogue
from penchant.serving.exploring import Lot
from penchant.serving.facts import Visitor, facts_of, value_bin
from penchant.serving.feedback import learning_weight
from penchant.serving.offers import UNTOUCHED, OfferList
from penchant.serving.profiles import Profile
from penchant.serving.snapshot import LivePlacement, Snapshot
from penchant_models.errors import BadInput
from penchant_models.experiments.assignment import BUCKETS, bucket
from penchant_models.values import fold

EVERY_SOURCE = OfferRules()


@dataclass(slots=True)
class Treatment:
    """What a placement gives a visitor."""

    experience: str
    content: JsonValue
    offers: OfferRules | None
    holdback: bool
    page: Experiences
    """The experiences that it was chosen from: the placement's, or those from before a ship."""
    enrolment: tuple[Experiment, Assignment] | None = None
    weight: float = 1


@dataclass(slots=True)
class Choice:
    decision: Decision
    """As yet without an id, and with nothing hidden from a browser."""
    facts: dict[str, object]
    treatment: Treatment | None
    turned_away: dict[str, str]
    shown_chances: dict[int, float] = field(default_factory=dict)
    """See `OfferList.shown_chances`."""


def placement_of(snapshot: Snapshot, request: DecisionRequest) -> LivePlacement | None:
    if request.placement is None:
        return None
    if request.placement not in snapshot.placements:
        raise BadInput(str(NotFound.among("placement", request.placement, snapshot.placements)), "placement")
    return snapshot.placements[request.placement]


def assess(snapshot: Snapshot, catalogue: Catalogue, request: DecisionRequest, visitor: Visitor) -> Choice:
    """The part of a choice that is the same in every slot of a page: the facts, the scores and the audiences."""
    facts = facts_of(snapshot, catalogue, visitor, request.viewing)
    propensities = snapshot.propensities.score(visitor.features, facts, explain=request.explain)
    uplifts = snapshot.propensities.effects(visitor.features, facts, explain=request.explain)
    audiences = snapshot.matcher.matching(facts)
    decision: Decision = {
        "decision_id": "",
        "propensity": propensities,
        "uplift": uplifts,
        "audiences": audiences,
        "customer": _customer(snapshot, visitor.profile) if visitor.customer_id else None,
        "experience": None,
        "holdback": False,
        "experiment": None,
        "offers": [],
        "unknown_features": _unknown(snapshot, request),
        "stored": False,
        "degraded": [],
    }
    return Choice(decision, facts, None, {})


def choose(
    snapshot: Snapshot, catalogue: Catalogue, request: DecisionRequest, visitor: Visitor, assessed: Choice | None = None
) -> Choice:
    assessed = assessed or assess(snapshot, catalogue, request, visitor)
    decision, audiences = assessed.decision.copy(), assessed.decision["audiences"]
    choice = Choice(decision, assessed.facts, None, {})
    rules: OfferRules | None = EVERY_SOURCE
    lot = None
    if live := placement_of(snapshot, request):
        someone = request.visitor_id or request.session_id  # a typed preview may name neither
        client_code, visitor_id = snapshot.configuration.client_code, request.visitor_id if visitor.consents else None
        held = visitor.consents and bool(someone) and in_holdback(live.placement, client_code, someone)
        if live.policies:
            audiences = audiences + live.picks(choice.facts)
        choice.treatment = treatment = treat(
            live, audiences, held, lambda each: each.enrol(visitor_id, choice.facts, visitor.kept.get(each.id))
        )
        treatment.weight = learning_weight(live, audiences, treatment, visitor_id)
        decision["experience"] = {"name": treatment.experience, "content": treatment.content}
        decision["holdback"] = treatment.holdback
        if treatment.enrolment:
            decision["experiment"] = {"name": treatment.enrolment[0].name, "arm": treatment.enrolment[1].arm.name}
        rules = treatment.offers
        if live.placement.explore and visitor.consents and someone:
            lot = Lot.drawn(live.placement.explore, live.placement.name, someone)
    if request.candidates or (rules and (rules.pinned or snapshot.offer_sources or snapshot.propensities.items)):
        offers = OfferList(snapshot, catalogue, rules or UNTOUCHED, request, visitor, choice.facts)
        offers.fill(decision["propensity"], lot)
        decision["offers"], choice.turned_away = offers.offers, offers.turned_away
        choice.shown_chances = offers.shown_chances
        if offers.explored:
            decision["explored"] = True
    return choice


def in_holdback(placement: Placement, client_code: str, visitor_or_session_id: str) -> bool:
    """Hashed as an experiment's arms are, which Adobe's SDKs can do on the device."""
    return bucket(client_code, holdback_salt(placement), visitor_or_session_id) in holdback_band(placement)


def holdback_salt(placement: Placement) -> int:
    """Stands for an experiment's id, and is above them all, so each placement and experiment hashes independently."""
    return 2**32 + mmh3.hash(placement.name, signed=False)


def holdback_band(placement: Placement) -> range:
    """Raising the share keeps everyone who was in it."""
    return range(round(placement.holdback * BUCKETS))


def treat(
    live: LivePlacement, audiences: list[str], held: bool, enrol: Callable[[Experiment], Assignment | None]
) -> Treatment:
    """For a visitor who is in these audiences, is in the holdback or not, and has the arms that `enrol` gives."""
    page, enrolment = live.placement.experiences, None
    for experiment in live.experiments:
        if (experiment.audience is None or experiment.audience in audiences) and (assignment := enrol(experiment)):
            enrolment = experiment, assignment
            page = page if assignment.position else experiment.frozen or page
    experience = page[-1] if held else _first_for(page, audiences)
    treatment = Treatment(experience.name, experience.content, experience.offers, held, page, enrolment)
    if enrolment:
        _apply_arm(treatment, *enrolment)
    return treatment


def _first_for(page: Experiences, audiences: Container[str | None]) -> Experience:
    for experience in page:
        if experience.is_for(audiences):
            break
    return experience


def _apply_arm(treatment: Treatment, experiment: Experiment, assignment: Assignment) -> None:
    """An arm is given by chance, so it outranks the placement's holdback.

    A shipped arm stands in the placement, which says what it shows by now.
    """
    arm = assignment.arm
    shown: Arm | Experience = arm
    if experiment.shipment and assignment.position:
        if not treatment.holdback:
            return
        shown = _first_for(treatment.page, (experiment.audience,))
    if arm.content is not None:
        treatment.content, treatment.holdback = shown.content, False
    if arm.offers is not None:
        treatment.offers, treatment.holdback = shown.offers, False


def _customer(snapshot: Snapshot, profile: Profile | None) -> Customer:
    bins = {name: profile.of_model(tag) if profile else None for name, tag in snapshot.value_bin_tags.items()}
    return {"value_bin": value_bin(snapshot, profile), "value_bins": bins}


def _unknown(snapshot: Snapshot, request: DecisionRequest) -> list[str]:
    known = snapshot.known_features
    if known.issuperset(request.features) and not request.increment:
        return []
    known = known.union(request.filter.references) if request.filter else known
    return [name for name in request.features | request.increment if fold(name) not in known]
