"""What an SDK cannot decide on the device, and why. It sees one mbox's parameters and the visitor's id, and no more."""

from penchant.domain.decisions import FACT_PREFIXES
from penchant.integrations.target.messages import GLOBAL_MBOX, PENCHANT_MBOX
from penchant.integrations.target.parameters import PROFILE_PREFIX, RESERVED
from penchant.serving.snapshot import LivePlacement, Snapshot
from penchant_models.audiences.rule import Condition
from penchant_models.values import fold


def remote_audiences(snapshot: Snapshot, *, public: bool) -> dict[str, str]:
    """The reason, by name. `public` rules can be read by anyone."""
    scorers = snapshot.propensities.scorers.values()
    day_counts = {fold(feature.name) for scorer in scorers for feature in scorer.schema.features if feature.between}
    reasons = {}
    for audience in snapshot.configuration.audiences:
        for condition in audience.rule.conditions:
            if reason := _unseen(condition.feature, day_counts) or (
                public and not audience.public and _lists(condition)
            ):
                reasons[audience.name] = reason
                break
    return reasons


def why_remote(live: LivePlacement, client_code: str, audiences: dict[str, str]) -> str | None:
    """`audiences` are the remote ones."""
    if live.placement.name == GLOBAL_MBOX:
        return "the Python SDK would report it as shown on every call"
    if live.placement.name == PENCHANT_MBOX:
        return "the mbox of that name is Penchant's own"
    if live.offer_rules:
        return "its offers need the models and the stock"
    for experiment in live.experiments:
        if experiment.draws:
            return f"the experiment {experiment.name} moves its traffic, and remembers each visitor's arm"
        if experiment.client_code != client_code:
            return f"the experiment {experiment.name} was made under the client code {experiment.client_code}"
    if live.policies:
        return "a personal policy chooses its experiences"
    experiences = [*live.placement.experiences, *(each for one in live.experiments for each in one.frozen)]
    for name in [*(name for one in experiences for name in one.audiences), *(one.audience for one in live.experiments)]:
        if name in audiences:
            return f"the audience {name} {audiences[name]}"
    return None


def _unseen(feature: str, day_counts: set[str]) -> str | None:
    if fold(feature).startswith(FACT_PREFIXES) or fold(feature) in day_counts:
        return f"tests {feature}, which the server works out"
    if fold(feature).startswith(PROFILE_PREFIX) or feature in RESERVED:
        return f"tests {feature}, which is not an ordinary mbox parameter"
    if "" in feature.split(".") or feature.endswith("_lc"):
        return f"tests {feature}, a name that the SDKs read in their own way"
    return None


def _lists(condition: Condition) -> str | None:
    """Nothing tells a list of routes from one of members or vouchers, so only its owner can make one public."""
    if all(isinstance(value, bool) for value in condition.listed):
        return None
    return f"lists values of {condition.feature}, and is not marked public"
