"""One decision, from an authorised key and a typed request. Every protocol comes through `decide`."""

from datetime import datetime
from random import getrandbits
from time import monotonic

from penchant.domain.decision_ids import decision_id_of
from penchant.domain.decisions import Decision, DecisionRequest, Part
from penchant.domain.errors import Unavailable
from penchant.domain.keys import StoredKey
from penchant.serving import metrics
from penchant.serving.access import consent_of, customer_of
from penchant.serving.caps import count_offers, counts_key, used_up, without_moment
from penchant.serving.choice import Choice, choose, placement_of
from penchant.serving.disclosure import withhold_from_browser
from penchant.serving.engine import Engine
from penchant.serving.facts import Visitor
from penchant.serving.journal import Decided
from penchant.serving.senders import BACK_END, Sender
from penchant.serving.sessions import DECISIONS, MAX_SESSION_BYTES, Session, by_browser, change_by_request
from penchant.serving.snapshot import Snapshot
from penchant.storage import journal
from penchant.storage.decisions import DecisionRow
from penchant.storage.hot.records import unpack
from penchant_models.errors import BadInput
from penchant_models.values import fold

RECALL_SHARE_OF_DEADLINE = 0.6
"""Until then a profile is waited for, and offers are chosen again."""


async def decide(
    engine: Engine,
    key: StoredKey,
    request: DecisionRequest,
    sender: Sender = BACK_END,
    *,
    displayed: bool = False,
    digest: str = "",
) -> Decision:
    """Answers by the deadline, whatever is down. Refuses only a bad request, and then has changed nothing.

    A `displayed` decision counts as shown without a display event. A request that comes with the same `digest`, in
    hexadecimal, within seconds is a repeat: it is decided as of the first try, under its id, and so is counted once.
    """
    started, at = monotonic(), engine.database.clock.now()
    snapshot, now = engine.snapshot, at.timestamp()
    placement_of(snapshot, request)
    snapshot.propensities.check(request.features)
    trusted, degraded = key.role != "browser", list[Part]()
    if consent_of(key, request.consent) and not sender.crawler:
        visitor = await _recall(
            engine, snapshot, request, customer_of(key, request, at), trusted, now, digest, degraded
        )
        engine.rates.count_bytes(key, sender.address, visitor.session.size)
    else:
        visitor = Visitor(Session.after(change_by_request(request, None, now)), now, consents=False)

    choice = choose(snapshot, engine.catalogue, request, visitor)
    if visitor.consents and (counts := offer_counts_key(snapshot, request, visitor.customer_id)):
        choice = await _count_offers(engine, snapshot, request, visitor, choice, counts, started, degraded)
    decision = choice.decision
    chance = int(digest[:8], 16) if digest else getrandbits(32)
    decision["decision_id"], decision["degraded"] = decision_id_of(request.session_id, visitor.now, chance), degraded
    if visitor.consents:
        entry = journal_entry(snapshot, request, visitor, choice, at, displayed, sender)
        decision["stored"] = await engine.journal.add_decision(entry, started + engine.deadline_seconds)
        if not decision["stored"]:
            degraded.append("journal")
    if not trusted:
        withhold_from_browser(decision, snapshot, visitor)
    for part in degraded:
        metrics.DEGRADED.labels(part).inc()
    return decision


async def _recall(
    engine: Engine,
    snapshot: Snapshot,
    request: DecisionRequest,
    customer_id: str | None,
    trusted: bool,
    now: float,
    digest: str,
    degraded: list[Part],
) -> Visitor:
    """Adds the request to its session and reads the rest, in one round trip. What is missing goes into `degraded`."""
    profile_deadline = monotonic() + engine.deadline_seconds * RECALL_SHARE_OF_DEADLINE
    change = change_by_request(request, customer_id, now, digest)
    session = engine.sessions.update(request.session_id, change, trusted=trusted)
    profile = engine.profiles.ask(customer_id) if customer_id else None
    offered = engine.hot.read(key) if (key := offer_counts_key(snapshot, request, customer_id)) else None

    packed = await session
    if packed is None:
        raise BadInput(f"A session may hold {MAX_SESSION_BYTES:,} bytes. Forget features with null.", "features")
    if isinstance(packed, Unavailable):
        degraded.append("session")
        held = Session.after(change if trusted else by_browser(change))
    else:
        held = Session.of(unpack(packed))
        held.size = len(packed)
    first = next((at for at, seen in reversed(held.digests) if seen == digest), now) if digest else now
    visitor = Visitor(held, first, True, trusted, customer_id)
    if customer_id and profile:
        whole = False
        if not isinstance(packed := await profile, Unavailable):
            sources = snapshot.profile_sources
            visitor.profile, whole = await engine.profiles.complete(customer_id, packed, sources, profile_deadline)
        if not whole:
            degraded.append("profile")
    if offered:
        if isinstance(packed := await offered, Unavailable):
            degraded.append("frequency_caps")
        else:
            visitor.offered = unpack(packed) if first == now else without_moment(unpack(packed), first)
    return visitor


def offer_counts_key(snapshot: Snapshot, request: DecisionRequest, customer_id: str | None) -> str | None:
    """Where this visitor's offers are counted, if the placement has a cap."""
    if request.placement is None or not snapshot.placements[request.placement].caps:
        return None
    return counts_key(request.placement, request.session_id, request.visitor_id, customer_id)


async def _count_offers(
    engine: Engine,
    snapshot: Snapshot,
    request: DecisionRequest,
    visitor: Visitor,
    choice: Choice,
    key: str,
    started: float,
    degraded: list[Part],
) -> Choice:
    """Counts the offers before they are given, and chooses again if a simultaneous request has used one up."""
    caps = snapshot.placements[request.placement or ""].caps
    while items := {fold(offer["item"]) for offer in choice.decision["offers"]}:
        cap = choice.treatment.offers.cap if choice.treatment and choice.treatment.offers else None
        counting = count_offers(engine.hot, key, caps, items, visitor.now, cap)
        if "frequency_caps" in degraded:
            break
        if not isinstance(packed := await counting, bytes):
            degraded.append("frequency_caps")
            break
        if cap is None:
            break
        visitor.offered = without_moment(unpack(packed), visitor.now)
        if items.isdisjoint(used_up(visitor.offered, cap, visitor.now)):
            break
        if monotonic() > started + engine.deadline_seconds * RECALL_SHARE_OF_DEADLINE:
            choice.decision["offers"] = []
            degraded.append("frequency_caps")
        else:
            choice = choose(snapshot, engine.catalogue, request, visitor)
    return choice


def journal_entry(
    snapshot: Snapshot,
    request: DecisionRequest,
    visitor: Visitor,
    choice: Choice,
    at: datetime,
    displayed: bool,
    sender: Sender = BACK_END,
) -> Decided:
    decision, treatment, features = choice.decision, choice.treatment, visitor.features
    segments = {name: answer["segment"] for name, answer in decision["propensity"].items()}
    segment = next(iter(segments.values()), None)
    value_bin = decision["customer"]["value_bin"] if decision["customer"] else None
    enrolled = decision["experiment"]
    row: DecisionRow = {
        "id": decision["decision_id"],
        "at": at,
        "session_id": request.session_id,
        "visitor_id": request.visitor_id,
        "customer_id": visitor.customer_id,
        "sequence": None if "session" in decision["degraded"] else int(features[DECISIONS] or 0),
        "placement": request.placement,
        "experience": treatment.experience if treatment else None,
        "holdback": decision["holdback"],
        "weight": treatment.weight if treatment else 1,
        "experiment": enrolled["name"] if enrolled else None,
        "arm": enrolled["arm"] if enrolled else None,
        "segment": segment,
        "value_bin": value_bin,
        "features": features,
        "cart": visitor.session.cart,
        "versions": snapshot.versions,
        "scores": {name: answer["score"] for name, answer in decision["propensity"].items()},
        "segments": segments,
        "audiences": decision["audiences"],
        "offers": [{"item": offer["item"], "source": offer["source"]} for offer in decision["offers"]],
        "degraded": decision["degraded"],
        "displayed": displayed,
        "address_hash": sender.address_hash,
    }
    if request.visitor_is_customer:
        row["visitor_is_customer"] = True
    exposure = None
    if treatment and treatment.enrolment and request.visitor_id:
        experiment, assignment = treatment.enrolment
        covariate = choice.facts.get(fold(experiment.covariate)) if experiment.covariate else None
        groups = segments | (decision["customer"]["value_bins"] if decision["customer"] else {})
        exposure = experiment.exposure(
            assignment, request.visitor_id, at, segment, value_bin, covariate, sender.address_hash, groups
        )
    return Decided(journal.encode(row), exposure, (row["placement"] or "", row["experience"] or ""))
