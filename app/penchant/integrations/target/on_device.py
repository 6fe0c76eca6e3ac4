"""`rules.json`: the placements that Adobe's SDKs can decide by themselves, as lists in which the first match wins.

Each rule stands for one kind of visitor, and its content is what the server's own `treat` gives that kind. A rule can
test one hash of the visitor, but the holdback and the experiment each have their own, so order does the combining:
arms with content of their own come first, since they outrank the holdback, then the holdback, then all the rest.
"""

import asyncio
from collections.abc import Iterator, Sequence
from functools import cache, partial
from hashlib import blake2s
from itertools import dropwhile
from typing import NamedTuple
from weakref import WeakKeyDictionary

import orjson
from pydantic import JsonValue

from penchant.domain.experiments import Assignment, Experiment
from penchant.domain.keys import StoredKey
from penchant.integrations.target.messages import GLOBAL_MBOX, PENCHANT_MBOX, Reply
from penchant.integrations.target.parameters import AGREES, REFUSES
from penchant.integrations.target.remote import remote_audiences, why_remote
from penchant.serving.choice import Treatment, holdback_band, holdback_salt, treat
from penchant.serving.snapshot import LivePlacement, Snapshot
from penchant_models.audiences.jsonlogic import to_jsonlogic
from penchant_models.audiences.rule import Rule
from penchant_models.experiments.assignment import BUCKETS

PREFIX = "device."
MAX_PLACEMENT_BYTES = 2**20
MAX_PLACEMENTS_BYTES = 16 * 2**20


class Shown(NamedTuple):
    """What an event token of these rules stands for."""

    live: LivePlacement
    audiences: list[str]
    content: JsonValue


class _Group(NamedTuple):
    """The visitors whose hash under `salt` lies in `band`, of those whom no earlier group has taken."""

    salt: int = 0
    band: range = range(BUCKETS)
    held: bool = False
    assignment: Assignment | None = None


class Rules:
    """`public` ones are for a browser key. Without `assume_consent`, a visitor consents only by saying so."""

    def __init__(self, snapshot: Snapshot, *, public: bool, assume_consent: bool) -> None:
        client_code = snapshot.configuration.client_code
        rules = {audience.name: audience.rule for audience in snapshot.configuration.audiences}
        self._condition = cache(lambda name: orjson.Fragment(orjson.dumps(to_jsonlogic(rules[name]))))
        said = to_jsonlogic(Rule.of([REFUSES if assume_consent else AGREES]))
        self._refuses, self._room = said if assume_consent else {"!": said}, MAX_PLACEMENTS_BYTES
        self.remote_audiences = remote_audiences(snapshot, public=public)
        self.remote_placements: dict[str, str] = {}
        self.shown: dict[str, Shown] = {}
        mboxes = {PENCHANT_MBOX: [self._audience_rule(name) for name in rules if name not in self.remote_audiences]}
        for name, live in snapshot.placements.items():
            reason = why_remote(live, client_code, self.remote_audiences) or _needs_both_hashes(live)
            if not reason and (own := self._within_limits(live)):
                mboxes[name] = own
            else:
                self.remote_placements[name] = reason or "its rules would be too large"
        self.body = orjson.dumps(
            {
                "version": "1.0.0",
                "meta": {"clientCode": client_code, "environment": "production"},
                "globalMbox": GLOBAL_MBOX,
                "geoTargetingEnabled": False,  # or the SDKs look addresses up at Adobe
                "responseTokens": ["experience.name", "activity.name", "option.name"],
                "remoteMboxes": sorted({GLOBAL_MBOX, *self.remote_placements} - {PENCHANT_MBOX}),
                "remoteViews": [],
                "localMboxes": list(mboxes),
                "localViews": [],
                "rules": {"views": {}, "mboxes": mboxes},
            }
        )
        self.etag = f'"{_digest(self.body)}"'

    def _audience_rule(self, name: str) -> orjson.Fragment:
        return orjson.Fragment(_rule(PENCHANT_MBOX, 0, [self._condition(name)], {"audience": name}, {}, None))

    def _within_limits(self, live: LivePlacement) -> list[orjson.Fragment]:
        rules, size = [], 0
        for rule in self._placement_rules(live):
            if (size := size + len(rule)) > min(MAX_PLACEMENT_BYTES, self._room):
                return []
            rules.append(orjson.Fragment(rule))
        self._room -= size
        return rules

    def _placement_rules(self, live: LivePlacement) -> Iterator[bytes]:
        """Visitors who do not consent come first. They get no token, so the SDK reports nothing of them."""
        for consents in (False, True):
            for among in _tested(live):
                for group in _groups(live, among) if consents else [_Group()]:
                    # In the holdback too, whose token must tell who was spared an experience.
                    for audiences in _kinds_of_visitor(live, among, group):
                        yield self._placement_rule(live, audiences, group, consents)

    def _placement_rule(self, live: LivePlacement, audiences: list[str], group: _Group, consents: bool) -> bytes:
        treatment = _treated(live, audiences, group)
        name, names, token = live.placement.name, {"experience.name": treatment.experience}, None
        if treatment.enrolment:
            experiment, assignment = treatment.enrolment
            if assignment.arm.content is not None:
                names.clear()  # this rule cannot tell whether the experience beneath the arm was the holdback's
            names |= {"activity.name": experiment.name, "option.name": assignment.arm.name}
        if consents:
            # Any change to the bands retires the tokens of every arm at once, so stale rules favour none.
            bands = repr([(one.id, one.phase, one.open_bands) for one in live.experiments])
            token = PREFIX + _digest(orjson.dumps([name, audiences, bands, treatment.content]))
            self.shown[token] = Shown(live, audiences, treatment.content)
        tests = [*(_within(group.band) if consents else [self._refuses]), *map(self._condition, audiences)]
        return _rule(name, group.salt, tests, treatment.content, names, token)


def _treated(live: LivePlacement, audiences: Sequence[str], group: _Group) -> Treatment:
    return treat(live, list(audiences), group.held, lambda _: group.assignment)


def _tested(live: LivePlacement) -> list[Sequence[str]]:
    """The audiences of those whom the placement's experiment is for, and then of everybody else."""
    return [*((one.audience,) for one in live.experiments if one.audience), ()]


def _kinds_of_visitor(live: LivePlacement, among: Sequence[str], group: _Group) -> list[list[str]]:
    """For each experience of the group's page, the audiences that lead to it."""
    return [list(dict.fromkeys((*among, *one.audiences))) for one in _treated(live, among, group).page]


def _groups(live: LivePlacement, audiences: Sequence[str]) -> list[_Group]:
    """Splits the consenting visitors in these audiences into groups."""
    arms = [group for one in live.experiments if one.audience in (None, *audiences) for group in _arms(one)]
    usual = [group for group in arms if not _has_own_content(live, audiences, group)]
    all_enrolled = sum(len(group.band) for group in arms) == BUCKETS
    held_arm = usual[0].assignment if all_enrolled and len(usual) == 1 else None
    held = _Group(holdback_salt(live.placement), holdback_band(live.placement), True, held_arm)
    groups = [*(group for group in arms if group not in usual), held, *usual, *([] if all_enrolled else [_Group()])]
    return [group for group in groups if group.band]


def _has_own_content(live: LivePlacement, among: Sequence[str], group: _Group) -> bool:
    """Whether all of a group get the same content, from their arm. Edits to a shipped arm's experiences end that."""
    if group.assignment is None or group.assignment.arm.content is None:
        return False
    when_held = _treated(live, among, group._replace(held=True)).content
    return all(_treated(live, kind, group).content == when_held for kind in _kinds_of_visitor(live, among, group))


def _needs_both_hashes(live: LivePlacement) -> str | None:
    """Why a placement must stay remote, if one rule for its holdback cannot suit the held visitors of every arm."""
    for among in _tested(live):
        from_the_holdback = dropwhile(lambda group: not group.held, _groups(live, among))
        contents = [_treated(live, among, group._replace(held=True)).content for group in from_the_holdback]
        if any(content != contents[0] for content in contents[1:]):
            return "a rule cannot test both its holdback and that of the test which was shipped there"
    return None


def _arms(experiment: Experiment) -> Iterator[_Group]:
    for position, band in experiment.open_bands:
        assignment = Assignment(experiment.arms[position], position, band.start, experiment.phase)
        yield _Group(experiment.id, band, assignment=assignment)


def _within(band: range) -> list[Reply]:
    """`allocation` is the bucket over 100. The bounds lie between buckets, where no rounding can matter."""
    low, high = ({"var": "allocation"}, (band.start - 0.5) / 100), ({"var": "allocation"}, (band.stop - 0.5) / 100)
    return [{">": low}, {"<": high}] if len(band) < BUCKETS else []


def _rule(
    mbox: str, salt: int, tests: list[object], content: object, names: dict[str, str], token: str | None
) -> bytes:
    reported = {"eventToken": token} if token else {}
    return orjson.dumps(
        {
            "ruleKey": mbox,
            "activityId": salt,
            "meta": {"activity.id": salt, "audience.ids": [], **names},
            "condition": {"and": tests} if tests else True,
            "consequence": {
                "name": mbox,
                "options": [{"type": "json", "content": content, **reported}],
                "metrics": [{"type": "click", **reported}] if token else [],
            },
        }
    )


def _digest(data: bytes) -> str:
    return blake2s(data, digest_size=16).hexdigest()


_built: WeakKeyDictionary[Snapshot, dict[tuple[bool, bool], asyncio.Future[Rules]]] = WeakKeyDictionary()


async def rules_for(snapshot: Snapshot, key: StoredKey) -> Rules:
    """Built once for each snapshot and kind of key, in a thread."""
    public = key.role == "browser"
    kind, built = (public, key.assume_consent or not public), _built.setdefault(snapshot, {})
    if kind not in built:
        build = partial(Rules, snapshot, public=public, assume_consent=kind[1])
        built[kind] = asyncio.ensure_future(asyncio.to_thread(build))
    return await asyncio.shield(built[kind])
