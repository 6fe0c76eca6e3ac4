"""Shows what a visitor would be given, and why, condition by condition. Nothing is recorded."""

import time
from bisect import bisect_left
from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from itertools import accumulate
from time import monotonic

from pydantic import JsonValue, field_validator

from penchant.domain.decisions import Decision, DecisionRequest, Id
from penchant.domain.errors import Forbidden, NotFound, Unavailable
from penchant.domain.keys import Role
from penchant.domain.kinds import PROPENSITY
from penchant.operations.installation import Installation
from penchant.operations.scoring import live_with_features
from penchant.serving.choice import Choice, choose, placement_of
from penchant.serving.decide import check, offer_counts_key
from penchant.serving.engine import Engine
from penchant.serving.facts import Visitor
from penchant.serving.sessions import DECISIONS, Session, change_by_request
from penchant.serving.snapshot import LivePlacement, Snapshot
from penchant.storage import visit_search
from penchant.storage.hot.records import unpack
from penchant.storage.hot.store import answered
from penchant_models.audiences.rule import Condition, Rule
from penchant_models.config import Strict
from penchant_models.propensity.features import NORMALISERS, Kind
from penchant_models.propensity.report import FeatureReport
from penchant_models.values import Value, as_day, fold

MAX_TURNED_AWAY = 100


class PreviewRequest(DecisionRequest):
    """A visitor typed out in full, or a live session and what its next request would add."""

    session_id: Id = ""
    """A live session to start from."""

    @field_validator("features", "increment")
    @classmethod
    def _not_facts(cls, values: dict[str, Value]) -> dict[str, Value]:
        """Unlike a page, whoever types a visitor may say how many events their session has had."""
        super()._not_facts({name: value for name, value in values.items() if not name.startswith("session.events.")})
        return values


class ConditionTrace(Strict):
    condition: str
    feature: str
    value: JsonValue
    """What the visitor has."""
    holds: bool


class AudienceTrace(Strict):
    name: str
    matches: bool
    clauses: list[list[ConditionTrace]]
    """The audience matches if all the conditions of any clause hold."""


class ExperienceTrace(Strict):
    name: str
    audience: str | None
    chosen: bool
    reason: str


class Preview(Strict):
    decision: Decision
    facts: dict[str, JsonValue]
    """The session's features, and the facts that rules test."""
    audiences: list[AudienceTrace]
    experiences: list[ExperienceTrace]
    turned_away: dict[str, str]
    """The best items that were not offered, each with the reason."""


class Input(Strict):
    """A value that a live model reads."""

    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    typical: str = ""


def inputs(installation: Installation) -> list[Input]:
    """Each with a typical value from training, from which to start typing a visitor."""
    found: dict[str, Input] = {}
    for model in live_with_features(installation):
        profiles = model.of(PROPENSITY).report.features if model.kind is PROPENSITY else ()
        schema, typical = model.scorer.schema, {each.name: _typical(each) for each in profiles}
        levels = {feature.name: feature.levels for feature in schema.features}
        for name, kind in schema.inputs().items():
            described = Input(name=name, kind=kind, levels=levels.get(name, ()), typical=typical.get(name, ""))
            found.setdefault(fold(name), described)
    return list(found.values())


def replay(installation: Installation, decision_id: str) -> PreviewRequest:
    """The request that types out the visitor of a past decision."""
    installation.require_admin()
    with installation.database.read() as connection:
        made = visit_search.decision_with_id(connection, decision_id)
    if made is None:
        raise NotFound(f"The journal has no decision {decision_id!r}.")
    known = {name: getattr(made, name) for name in ("placement", "visitor_id", "customer_id", "cart")}
    features = {name: value for name, value in made.features.items() if name != DECISIONS}
    return PreviewRequest.model_construct(**known, features=features)


def holding(inputs: list[Input], features: Mapping[str, Value]) -> list[Input]:
    """The same inputs with these values in place of typical ones, and an input for each further feature."""
    known = {fold(each.name): each.model_copy(update={"typical": ""}) for each in inputs}
    for name, value in features.items():
        kind: Kind = "flag" if isinstance(value, bool) else "category" if isinstance(value, str) else "number"
        described = known.get(name) or Input(name=name, kind=kind)
        text = "" if value is None else str(int(value) if isinstance(value, bool) else value)
        with suppress(ValueError):
            if described.kind in ("flag", "number") and (number := NORMALISERS[described.kind](value)) is not None:
                text = f"{number:.15g}"
            elif described.kind == "date":
                text = str(date.fromordinal(as_day(value) or 0))
        levels = (text, *(level for level in described.levels if fold(level) != fold(text)))
        known[name] = described.model_copy(update={"typical": text, "levels": levels if described.levels else ()})
    return list(known.values())


def _typical(feature: FeatureReport) -> str:
    """The commonest level, or a number from the middle of the range."""
    if not feature.bins or feature.kind == "date":
        return ""
    if feature.kind == "category":
        return max(feature.bins, key=lambda each: each.share).label
    shares = list(accumulate(each.share for each in feature.bins))
    middle = feature.bins[bisect_left(shares, shares[-1] / 2)].middle
    return "" if middle is None else f"{middle:.6g}"


async def preview(engine: Engine, request: PreviewRequest, role: Role) -> Preview:
    """Only for an admin does it read what is stored of a real session, customer or visitor."""
    if role != "admin" and (request.session_id or request.customer_id):
        field = "session_id" if request.session_id else "customer_id"
        raise Forbidden("Only an admin may preview a real session or customer. Type a visitor without one.", field)
    snapshot = engine.snapshot
    live = placement_of(snapshot, request)
    check(snapshot, engine.catalogue, [request])
    visitor = await _visitor(engine, snapshot, request)
    if role != "admin":
        visitor.offered, visitor.kept = {}, {}
    visitor.previewed = True
    choice = choose(snapshot, engine.catalogue, request, visitor)
    return Preview.model_validate(
        {
            "decision": choice.decision,
            "facts": choice.facts,
            "audiences": [_trace(one.name, one.rule, choice) for one in snapshot.configuration.audiences],
            "experiences": _experiences(live, choice) if live else [],
            "turned_away": dict(list(choice.turned_away.items())[:MAX_TURNED_AWAY]),
        }
    )


async def _visitor(engine: Engine, snapshot: Snapshot, request: PreviewRequest) -> Visitor:
    now, packed = time.time(), None
    if request.consent is False:
        return Visitor(Session.after(change_by_request(request, None, now)), now, consents=False)
    if request.session_id:
        [packed] = await answered([engine.sessions.read(request.session_id)])
        if packed is None:
            raise NotFound(f"There is no live session {request.session_id!r}. Leave it out to type one.", "session_id")
    session = Session.after(change_by_request(request, request.customer_id, now), packed)
    visitor = Visitor(session, now, consents=True, customer_id=session.customer_id)
    if customer_id := visitor.customer_id:
        [packed] = await answered([engine.profiles.ask(customer_id)])
        deadline, sources = monotonic() + engine.deadline_seconds, snapshot.profile_sources
        visitor.profile, whole = await engine.profiles.complete(customer_id, packed, sources, deadline, keep=False)
        if not whole:
            raise Unavailable("The customer's profile cannot be read just now.")
    if request.visitor_id and (experiment := snapshot.drawing.get(request.placement or "")):
        asked = engine.arms.ask(experiment, request.visitor_id)
        visitor.kept[experiment.id] = await engine.arms.recall(asked, monotonic() + engine.deadline_seconds)
    if key := offer_counts_key(snapshot, request, customer_id):
        visitor.offered = unpack(*await answered([engine.hot.read(key)]))
    return visitor


def _trace(name: str, rule: Rule, choice: Choice) -> AudienceTrace:
    def tested(condition: Condition) -> ConditionTrace:
        value = choice.facts.get(fold(condition.feature))
        found = {"condition": condition.describe(), "feature": condition.feature, "value": value}
        return ConditionTrace.model_validate(found | {"holds": condition.holds(value)})

    clauses = [[tested(condition) for condition in clause.all] for clause in rule.any]
    return AudienceTrace(name=name, matches=name in choice.decision["audiences"], clauses=clauses)


def _experiences(live: LivePlacement, choice: Choice) -> list[ExperienceTrace]:
    traces: list[ExperienceTrace] = []
    for experience in choice.treatment.page if choice.treatment else live.placement.experiences:
        chosen = choice.treatment is not None and choice.treatment.experience == experience.name
        if lacking := [name for name in experience.audiences if name not in choice.decision["audiences"]]:
            reason = f"The visitor is not in {lacking[0]}."
        elif others := [pick for pick in experience.picks if pick.policy.best_arm(choice.facts) != pick.arm]:
            reason = f"The policy of {others[0].experiment} picks {others[0].policy.best_arm(choice.facts)} for them."
        elif chosen and experience.picks:
            reason = f"The policy of {experience.picks[-1].experiment} picks {experience.picks[-1].arm} for them."
        elif chosen:
            among = " and ".join(experience.audiences)
            reason = f"The visitor is in {among}." if among else "It is the default."
        elif any(trace.chosen for trace in traces):
            reason = "An earlier experience was chosen."
        else:
            reason = "The visitor is in the placement's holdback."
        traces.append(ExperienceTrace(name=experience.name, audience=experience.audience, chosen=chosen, reason=reason))
    return traces
