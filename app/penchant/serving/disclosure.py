"""What a reply to a browser leaves out. The key is public, so a browser is told only what browsers said themselves."""

import re
from collections.abc import Sequence

from penchant.domain.decisions import Decision, Propensity, Uplift
from penchant.serving.facts import Visitor
from penchant.serving.snapshot import Snapshot
from penchant_models.values import fold


def withhold_from_browser(decisions: Sequence[Decision], snapshot: Snapshot, visitor: Visitor) -> None:
    """Takes out the value bin, the audiences that test the profile, and each feature's value that no browser sent.

    The decisions are those of one page, which share their audiences and the models' answers.
    """
    first, private = decisions[0], private_features(snapshot, visitor)
    first["audiences"] = [name for name in first["audiences"] if name not in snapshot.private_audiences]
    if visitor.from_traits:
        _withhold_names(first, snapshot, _with_derived(snapshot, set(visitor.from_traits)))
    if private:
        _withhold_values(first, visitor, private)
    for decision in decisions:
        decision["customer"], decision["audiences"] = None, first["audiences"]
        for offer in decision["offers"] if private else ():
            offer["because"] = [cause for cause in offer["because"] if not _quotes(cause, private)]


def _withhold_values(decision: Decision, visitor: Visitor, private: set[str]) -> None:
    for answer in _answers(decision).values():
        for reason in answer["reasons"]:
            if fold(reason["feature"]) in private:
                reason["value"] = None
    texts = {_words(value) for name in private if isinstance(value := visitor.session.features.get(name), str)}
    if texts:
        decision["audiences"] = [name for name in decision["audiences"] if not _spells(name, texts)]
        for answer in _answers(decision).values():
            answer["segment"] = None if _spells(answer["segment"] or "", texts) else answer["segment"]


def _answers(decision: Decision) -> dict[str, Propensity | Uplift]:
    return {**decision["propensity"], **decision["uplift"]}


def _words(text: str) -> str:
    """The text's words, each between hyphens, as in `-gold-plus-`."""
    return "-".join(["", *re.findall(r"[^\W_]+", fold(text)), ""])


def _spells(name: str, texts: set[str]) -> bool:
    return any(text in _words(name) for text in texts if text != "-")


def _withhold_names(decision: Decision, snapshot: Snapshot, traits: set[str]) -> None:
    """The names of segments and audiences spell out values, such as `gold-and-high-income`."""
    decision["audiences"] = [name for name in decision["audiences"] if traits.isdisjoint(snapshot.rules[name].features)]
    for name, answer in _answers(decision).items():
        if not traits.isdisjoint(snapshot.propensities.scorers[name].inputs):
            answer["segment"] = None


def private_features(snapshot: Snapshot, visitor: Visitor) -> set[str]:
    """The features whose values came from elsewhere, and those that a model works out from them."""
    if not visitor.consents:
        return set()
    sent = {**dict.fromkeys(snapshot.event_counters, 0), **visitor.session.from_browsers}
    elsewhere = {name for name, value in visitor.session.features.items() if sent.get(name) != value}
    return _with_derived(snapshot, elsewhere.union(visitor.from_traits))


def _with_derived(snapshot: Snapshot, private: set[str]) -> set[str]:
    for scorer in snapshot.propensities.scorers.values() if private else ():
        for names in scorer.schema.renamed.items():
            if not private.isdisjoint(map(fold, names)):
                private.update(map(fold, names))
        for feature in scorer.schema.features:
            if feature.between and not private.isdisjoint(map(fold, feature.between)):
                private.add(fold(feature.name))
    return private


def _quotes(cause: str, features: set[str]) -> bool:
    """Whether a cause, which is an item or `feature=value`, gives the value of one of these."""
    return any(fold(cause[:place]) in features for place, sign in enumerate(cause) if sign == "=")
