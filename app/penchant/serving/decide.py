"""The decisions of one page, from an authorised key and typed requests. Every protocol comes through `decide_all`."""

from collections.abc import Callable, Container, Sequence
from datetime import datetime
from random import getrandbits
from time import monotonic

from penchant.domain.decision_ids import decision_id_of
from penchant.domain.decisions import Decision, DecisionRequest, Page, PageRequest, Part
from penchant.domain.errors import Unavailable
from penchant.domain.keys import StoredKey
from penchant.serving import metrics
from penchant.serving.access import consent_of, customer_of
from penchant.serving.arms import Asked
from penchant.serving.caps import count_offers, counts_key, used_up, without_moment
from penchant.serving.catalogue import Catalogue
from penchant.serving.choice import Choice, assess, choose, placement_of
from penchant.serving.disclosure import withhold_from_browser
from penchant.serving.engine import Engine
from penchant.serving.facts import Visitor
from penchant.serving.filters import check_filter
from penchant.serving.journal import Decided
from penchant.serving.senders import BACK_END, Sender
from penchant.serving.sessions import DECISIONS, MAX_SESSION_BYTES, Session, by_browser, change_by_request
from penchant.serving.snapshot import Snapshot
from penchant.storage import journal
from penchant.storage.decisions import DecisionRow
from penchant.storage.hot.records import unpack
from penchant.storage.hot.store import Record
from penchant_models.errors import BadInput
from penchant_models.values import fold

RECALL_SHARE_OF_DEADLINE = 0.6
"""Until then a profile is waited for, and offers are chosen again."""
_SLOT_IDS = 64
"""A page's ids differ in their last bits of chance, so that they sort in the page's order."""


async def decide(engine: Engine, key: StoredKey, request: DecisionRequest, sender: Sender = BACK_END) -> Decision:
    return (await decide_all(engine, key, [request], sender))[0]


async def decide_page(engine: Engine, key: StoredKey, page: PageRequest, sender: Sender = BACK_END) -> Page:
    """Decides each slot of a page. Every slot counts towards the key's rate, since every one is stored."""
    engine.rates.count(key, sender.address, len(page.placements) - 1)
    return {"decisions": await decide_all(engine, key, page.requests(), sender)}


async def decide_all(
    engine: Engine,
    key: StoredKey,
    requests: Sequence[DecisionRequest],
    sender: Sender = BACK_END,
    *,
    displayed: Container[int] = (),
    digest: str = "",
    withhold: Callable[[Sequence[Decision], Snapshot, Visitor], None] = withhold_from_browser,
) -> list[Decision]:
    """Answers by the deadline, whatever is down. Refuses only a bad request, and then has changed nothing.

    The requests are one visitor's, for whom the first speaks. They share one session update, one scoring and one
    commit, and no item is offered twice. Those whose places are `displayed` count as shown without a display event.
    A page that comes with the same `digest`, in hexadecimal, within seconds is a repeat: it is decided as of the first
    try, under the same ids, and so is counted once.
    """
    started, at = monotonic(), engine.database.clock.now()
    snapshot, now, first = engine.snapshot, at.timestamp(), requests[0]
    trusted = key.role != "browser"
    degraded: list[Part] = []
    check(snapshot, engine.catalogue, requests, trusted=trusted)
    if consent_of(key, first.consent) and not sender.crawler:
        customer_id = customer_of(key, first, at)
        arms = engine.arms.ask_for_page(snapshot, requests) if snapshot.drawing else []
        visitor, counts = await _recall(engine, snapshot, requests, customer_id, trusted, now, digest, degraded)
        engine.rates.count_bytes(key, sender.address, visitor.session.size * len(requests))
    else:
        arms = []
        visitor, counts = Visitor(Session.after(change_by_request(first, None, now)), now, consents=False), {}

    assessed = assess(snapshot, engine.catalogue, first, visitor)
    assessed.decision["degraded"] = degraded
    for asked in arms:
        if asked.experiment.audience in (None, *assessed.decision["audiences"]):
            await _find_arm(engine, asked, visitor, assessed, now, started)
    chance = (int(digest[:8], 16) if digest else getrandbits(32)) & -_SLOT_IDS
    decisions: list[Decision] = []
    entries: list[Decided] = []
    for place, request in enumerate(requests):
        if decisions:
            visitor.on_page += tuple(fold(offer["item"]) for offer in decisions[-1]["offers"])
        if counts and (counted := offer_counts_key(snapshot, request, visitor.customer_id)):
            visitor.offered = counts[counted]
            choice = await _choose_within_caps(engine, snapshot, request, visitor, assessed, counted, started)
        else:
            choice = choose(snapshot, engine.catalogue, request, visitor, assessed)
        choice.decision["decision_id"] = decision_id_of(first.session_id, visitor.now, chance + place)
        decisions.append(choice.decision)
        if visitor.consents:
            entries.append(journal_entry(snapshot, request, visitor, choice, at, place in displayed, sender, place))

    if entries:
        await _store(engine, decisions, entries, started + engine.deadline_seconds)
    if not trusted:
        withhold(decisions, snapshot, visitor)
    return decisions


async def _find_arm(
    engine: Engine, asked: Asked, visitor: Visitor, assessed: Choice, now: float, started: float
) -> None:
    if kept := await engine.arms.recall(asked, started + engine.deadline_seconds * RECALL_SHARE_OF_DEADLINE):
        visitor.recalled += (asked.experiment.id,)
    visitor.kept[asked.experiment.id] = kept or await engine.arms.settle(asked, assessed.facts, now)


async def _store(engine: Engine, decisions: list[Decision], entries: list[Decided], deadline: float) -> None:
    stored, degraded = await engine.journal.add_decisions(entries, deadline), decisions[0]["degraded"]
    for decision in decisions:
        decision["stored"] = stored
    if not stored:
        degraded.append("journal")  # the page's decisions share this list
    for part in degraded:
        metrics.DEGRADED.labels(part).inc(len(decisions))


def check(
    snapshot: Snapshot, catalogue: Catalogue, requests: Sequence[DecisionRequest], *, trusted: bool = True
) -> None:
    """Refuses what only the snapshot shows to be wrong, before anything is changed."""
    for place, request in enumerate(requests):
        try:
            placement_of(snapshot, request)
            if request.filter:
                check_filter(request.filter, catalogue, trusted=trusted)
        except BadInput as error:
            within = f"placements[{place}]." if isinstance(request, PageRequest) else ""
            raise BadInput(error.message, f"{within}{error.field}") from None
    snapshot.propensities.check(requests[0].features)


async def _recall(
    engine: Engine,
    snapshot: Snapshot,
    requests: Sequence[DecisionRequest],
    customer_id: str | None,
    trusted: bool,
    now: float,
    digest: str,
    degraded: list[Part],
) -> tuple[Visitor, dict[str, Record]]:
    """Adds the page to its session and reads the rest, in one round trip. What is missing goes into `degraded`.

    Beside the visitor come the counts of what they were offered, by `offer_counts_key`.
    """
    profile_deadline = monotonic() + engine.deadline_seconds * RECALL_SHARE_OF_DEADLINE
    change = change_by_request(requests[0], customer_id, now, digest, len(requests))
    session = engine.sessions.update(requests[0].session_id, change, trusted=trusted)
    profile = engine.profiles.ask(customer_id) if customer_id else None
    offered = {key: engine.hot.read(key) for one in requests if (key := offer_counts_key(snapshot, one, customer_id))}

    packed = await session
    if packed is None:
        raise BadInput(f"A session may hold {MAX_SESSION_BYTES:,} bytes. Forget features with null.", "features")
    if isinstance(packed, Unavailable):
        degraded.append("session")
        held = Session.after(change if trusted else by_browser(change))
    else:
        held = Session.of(unpack(packed))
        held.size = len(packed)
    if len(requests) > 1:
        held.count_back(len(requests) - 1)
    first = next((at for at, seen in reversed(held.digests) if seen == digest), now) if digest else now
    visitor, counts = Visitor(held, first, True, trusted, customer_id), {}
    if customer_id and profile:
        whole = False
        if not isinstance(packed := await profile, Unavailable):
            sources = snapshot.profile_sources
            visitor.profile, whole = await engine.profiles.complete(customer_id, packed, sources, profile_deadline)
        if not whole:
            degraded.append("profile")
    for key, reply in offered.items():
        if isinstance(packed := await reply, Unavailable):
            packed = None
            _do_without_caps(degraded)
        counts[key] = unpack(packed) if first == now else without_moment(unpack(packed), first)
    return visitor, counts


def offer_counts_key(snapshot: Snapshot, request: DecisionRequest, customer_id: str | None) -> str | None:
    """Where this visitor's offers are counted, if the placement has a cap."""
    if request.placement is None or not snapshot.placements[request.placement].caps:
        return None
    return counts_key(request.placement, request.session_id, request.visitor_id, customer_id)


async def _choose_within_caps(
    engine: Engine,
    snapshot: Snapshot,
    request: DecisionRequest,
    visitor: Visitor,
    assessed: Choice,
    key: str,
    started: float,
) -> Choice:
    """Counts the offers before they are given, and chooses again if a simultaneous request has used one up."""
    choice, degraded = choose(snapshot, engine.catalogue, request, visitor, assessed), assessed.decision["degraded"]
    caps = snapshot.placements[request.placement or ""].caps
    while items := {fold(offer["item"]) for offer in choice.decision["offers"]}:
        cap = choice.treatment.offers.cap if choice.treatment and choice.treatment.offers else None
        counting = count_offers(engine.hot, key, caps, items, visitor.now, cap)
        if "frequency_caps" in degraded:
            break
        if not isinstance(packed := await counting, bytes):
            _do_without_caps(degraded)
            break
        if cap is None:
            break
        visitor.offered = without_moment(unpack(packed), visitor.now)
        if items.isdisjoint(used_up(visitor.offered, cap, visitor.now)):
            break
        if monotonic() > started + engine.deadline_seconds * RECALL_SHARE_OF_DEADLINE:
            choice.decision["offers"] = []
            _do_without_caps(degraded)
        else:
            choice = choose(snapshot, engine.catalogue, request, visitor, assessed)
    return choice


def _do_without_caps(degraded: list[Part]) -> None:
    if "frequency_caps" not in degraded:
        degraded.append("frequency_caps")


def journal_entry(
    snapshot: Snapshot,
    request: DecisionRequest,
    visitor: Visitor,
    choice: Choice,
    at: datetime,
    displayed: bool,
    sender: Sender = BACK_END,
    place: int = 0,
) -> Decided:
    """The journal's row for a decision, with its exposure. `place` is its position on the page, from 0."""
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
        "sequence": None if "session" in decision["degraded"] else int(features[DECISIONS] or 0) + place,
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
    for position, chance in choice.shown_chances.items() if row["offers"] else ():
        row["offers"][position]["shown_chance"] = chance
    if request.visitor_is_customer:
        row["visitor_is_customer"] = True
    exposure = None
    if treatment and treatment.enrolment and request.visitor_id:
        experiment, assignment = treatment.enrolment
        covariate = choice.facts.get(fold(experiment.covariate)) if experiment.covariate else None
        groups = segments | (decision["customer"]["value_bins"] if decision["customer"] else {})
        facts = None if experiment.id in visitor.recalled else choice.facts
        exposure = experiment.exposure(
            assignment, request.visitor_id, at, segment, value_bin, covariate, sender.address_hash, groups, facts
        )
    return Decided(journal.encode(row), exposure, (row["placement"] or "", row["experience"] or ""))
