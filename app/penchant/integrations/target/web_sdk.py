"""A decision as attributes of a Target profile, which a page passes on through Adobe's Web SDK."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from penchant.domain.decisions import Decision, DecisionRequest, Name
from penchant.domain.keys import StoredKey
from penchant.integrations.target.attributes import NONE, VALUE_BIN, attribute_name
from penchant.serving.decide import decide_all
from penchant.serving.disclosure import private_features, withhold_from_browser
from penchant.serving.engine import Engine
from penchant.serving.facts import Visitor
from penchant.serving.senders import Sender
from penchant.serving.snapshot import Snapshot

MAX_ATTRIBUTES = 50
"""Target takes no more in one call."""


class AttributeRequest(DecisionRequest):
    attributes: Annotated[list[Name], Field(max_length=MAX_ATTRIBUTES)] | None = None
    """Give only the attributes of these names."""


class ProfileAttributes(TypedDict):
    """What is not known of the visitor, or not told to a browser, is absent, so that Target keeps what it has."""

    decision_id: str
    attributes: dict[str, str]
    left_out: int
    """Attributes past Target's limit of 50."""


async def decide_attributes(
    engine: Engine, key: StoredKey, request: AttributeRequest, sender: Sender
) -> ProfileAttributes:
    snapshot, untold = engine.snapshot, set[str]()

    def withhold(decisions: Sequence[Decision], snapshot: Snapshot, visitor: Visitor) -> None:
        """A withheld audience must not read as "false". Which are withheld tells nothing of membership."""
        if not key.share_profile:
            private = private_features(snapshot, visitor)
            untold.update(name for name, rule in snapshot.rules.items() if not private.isdisjoint(rule.features))
            withhold_from_browser(decisions, snapshot, visitor)

    [decision] = await decide_all(engine, key, [request], sender, withhold=withhold)
    is_whole, customer = {"session", "profile"}.isdisjoint(decision["degraded"]), decision["customer"]
    found = {VALUE_BIN: customer["value_bin"] or NONE} if customer and is_whole and snapshot.value_bin_tags else {}
    for model, answer in decision["propensity"].items():
        if answer["segment"]:
            found[attribute_name("segment", model)] = answer["segment"]
    members = set(decision["audiences"])
    for name in snapshot.rules:
        is_known = name in members or (is_whole and (customer or name not in snapshot.private_audiences))
        if is_known and name not in untold:
            found[attribute_name("audience", name)] = "true" if name in members else "false"
    chosen = [name for name in request.attributes or found if name in found]
    return {
        "decision_id": decision["decision_id"],
        "attributes": {name: found[name] for name in chosen[:MAX_ATTRIBUTES]},
        "left_out": len(chosen[MAX_ATTRIBUTES:]),
    }
