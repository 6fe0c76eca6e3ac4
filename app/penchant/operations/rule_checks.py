"""Conditions that could never hold, because they name something that Penchant does not supply."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from sqlalchemy import Connection

from penchant.domain.decisions import uplift_facts
from penchant.domain.errors import NotFound
from penchant.domain.placements import Audience
from penchant.domain.versions import Version
from penchant.storage import models, segments, site
from penchant_models.audiences.rule import Condition, Rule
from penchant_models.errors import BadInput
from penchant_models.lifetime.report import BINS
from penchant_models.values import as_category, fold

_FACTS = {
    "cart": ("items", "categories", "size", "value"),
    "session": ("viewing", "views", "decisions", "events.*"),
    "customer": ("known", "value_bin", "value_bin.*", "purchased", "days_since_purchase", "audiences", "traits.*"),
}


def refuse_unknown_names(connection: Connection, audience: Audience) -> None:
    for fault in faults_in(connection, audience.rule):
        raise BadInput(f"In the audience {audience.name!r}: {fault}", "rule")


def faults_in(connection: Connection, rule: Rule) -> Iterator[str]:
    return (fault for condition in rule.conditions for fault in _faults(connection, condition))


def lost_segments(connection: Connection, live: Version) -> list[str]:
    """A note for each audience and shipped policy that goes by a segment which this version does not have."""
    names, fact = segments.names(connection, [live.id]), fold(f"segment.{live.name}")
    if not names:
        return []
    of_audiences = [
        f"The audience {audience.name} tests the segment {name}, which this version does not have."
        for audience in site.audiences.all(connection).values()
        for condition in audience.rule.conditions
        if fold(condition.feature) == fact
        for name in _not_among(names, condition)
    ]
    of_policies = dict.fromkeys(
        f"The policy that {pick.experiment} shipped in the placement {placement.name} goes by the segment {level}, "
        "which this version does not have. Those visitors may now get another arm."
        for placement in site.placements.all(connection).values()
        for experience in placement.experiences
        for pick in experience.picks
        for term in pick.policy.terms
        for axis in (term.axis, term.across)
        if axis and axis.fact == fact
        for level in axis.levels
        if level not in map(as_category, names)
    )
    return [*of_audiences, *of_policies]


def _faults(connection: Connection, condition: Condition) -> Iterator[str]:
    feature = fold(condition.feature)
    group, dot, name = feature.partition(".")
    if feature == "value_bin" and not _is_a_feature(connection, feature):
        yield "A customer's value bin is called customer.value_bin."
    elif dot and group in _FACTS and not any(fnmatchcase(name, fact) for fact in _FACTS[group]):
        yield str(NotFound.among("fact", condition.feature, [f"{group}.{fact}" for fact in _FACTS[group]]))
    elif feature.startswith("customer.value_bin"):
        yield from _unknown_levels("value bin", BINS, condition)
    elif group == "uplift" and dot:
        yield from _uplift_faults(connection, condition)
    elif group == "segment" and dot:
        # Of any version, so that a rule can be written before that version goes live.
        versions = [version.id for version in models.versions(connection) if fold(version.name) == name]
        if names := segments.names(connection, versions):
            yield from _unknown_levels("segment", names, condition)


def _uplift_faults(connection: Connection, condition: Condition) -> Iterator[str]:
    from penchant_models.uplift import Scorer

    for version in models.versions(connection):
        is_meant = fold(condition.feature).startswith(fold(f"uplift.{version.name}."))
        if (
            is_meant
            and version.kind == "uplift"
            and version.live
            and (saved := models.read_scorer(connection, version))
        ):
            manifest = Scorer.load(saved).manifest
            facts = uplift_facts(version.name, arms := [arm.name for arm in manifest.arms])
            if fold(condition.feature) not in map(fold, facts):
                yield str(NotFound.among("fact", condition.feature, facts))
            elif fold(condition.feature) == fold(facts[0]):
                yield from _unknown_levels("arm", [manifest.control, *arms], condition)


def _unknown_levels(noun: str, names: Sequence[str], condition: Condition) -> Iterator[str]:
    if condition.is_comparison:
        yield f"{condition.feature} is a name, so test it with in or not_in. There are: {', '.join(names)}."
    yield from (str(NotFound.among(noun, name, names)) for name in _not_among(names, condition))


def _not_among(names: Sequence[str], condition: Condition) -> list[str]:
    return [str(value) for value in condition.listed if as_category(value) not in map(as_category, names)]


def _is_a_feature(connection: Connection, name: str) -> bool:
    from penchant_models.propensity.scorer import Scorer

    versions = (version for version in models.versions(connection) if version.kind == "propensity")
    saved = filter(None, (models.read_scorer(connection, version) for version in versions))
    return any(name in Scorer.load(scorer).inputs for scorer in saved)
