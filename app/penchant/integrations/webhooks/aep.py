"""Adobe Experience Platform's HTTP API destination."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from penchant.domain.decisions import Id, OptionalId
from penchant.integrations.webhooks.news import Foreign, Report, Time, membership, traits
from penchant_models.errors import BadInput
from penchant_models.values import fold

MAX_IDS = 50
_CUSTOMER_NAMESPACES = ("crmid", "customerid", "userid")


class _Identity(Foreign):
    id: OptionalId = None


class _Qualification(Foreign):
    status: Literal["realized", "exited"]
    last_qualification_time: Time | None = None


class _Profile(Foreign):
    identity_map: dict[str, list[_Identity]]
    segment_membership: dict[str, dict[Id, _Qualification]] = Field(default_factory=dict)


def translate(namespace: str | None, now: datetime, sent: dict[str, Any]) -> list[Report]:
    """A report for each of the profile's ids in the namespace of customer ids. Attributes come without a time."""
    profile = _Profile.model_validate(sent)
    facts = [
        membership(audience, one.status == "realized", min(one.last_qualification_time or now, now))
        for audiences in profile.segment_membership.values()
        for audience, one in audiences.items()
    ]
    facts += traits({name: sent[name] for name in sent.keys() - {"identityMap", "segmentMembership"}}, None)
    wanted = fold(namespace or _customer_namespace(profile))
    ids = {one.id for name, listed in profile.identity_map.items() if fold(name) == wanted for one in listed if one.id}
    if len(ids) > MAX_IDS:
        raise BadInput(f"A profile may have {MAX_IDS} ids in its namespace.", "identityMap")
    return [Report(customer_id, facts) for customer_id in sorted(ids)]


def _customer_namespace(profile: _Profile) -> str:
    """Ids of different namespaces can be spelled alike, so a guess could give one customer another's audiences."""
    found = [name for name in profile.identity_map if fold(name).replace("_", "") in _CUSTOMER_NAMESPACES]
    if len(found) != 1:
        raise BadInput(
            "Say which namespace holds your customer ids, by ending the address with ?namespace=NAME. "
            f"This profile has: {', '.join(profile.identity_map) or 'none'}.",
            "namespace",
        )
    return found[0]
