"""Adobe Experience Platform's HTTP API destination."""

from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from penchant.domain.decisions import Id, OptionalId
from penchant.integrations.ignored import PassedOver
from penchant.integrations.webhooks.news import Foreign, Found, Report, Time, membership, traits
from penchant_models.errors import BadInput
from penchant_models.values import fold

MAX_IDS = 50
_CUSTOMER_NAMESPACES = ("crmid", "customerid", "userid")
_IS_MEMBER = {"realized": True, "existing": True, "exited": False}
_BLANK_IS_NONE = BeforeValidator(lambda time: time or None)


class _Identity(Foreign):
    id: OptionalId = None


class _Qualification(Foreign):
    status: str = "realized"
    last_qualification_time: Annotated[Time | None, _BLANK_IS_NONE] = None
    valid_until: Annotated[datetime | None, _BLANK_IS_NONE] = None

    @property
    def until(self) -> datetime | None:
        return self.valid_until and self.valid_until.replace(tzinfo=self.valid_until.tzinfo or UTC)


class _Profile(Foreign):
    identity_map: dict[str, list[_Identity]]
    segment_membership: dict[str, dict[Id, _Qualification]] = Field(default_factory=dict)


def translate(namespace: str | None, now: datetime, sent: dict[str, Any]) -> Found:
    """A report for each of the profile's ids in the namespace of customer ids. Attributes come without a time."""
    profile = _Profile.model_validate(sent)
    told = [pair for audiences in profile.segment_membership.values() for pair in audiences.items()]
    facts = [
        membership(audience, _IS_MEMBER[fold(one.status)], min(one.last_qualification_time or now, now), one.until)
        for audience, one in told
        if fold(one.status) in _IS_MEMBER
    ]
    unclear = [PassedOver("other_status", one.status) for _, one in told if fold(one.status) not in _IS_MEMBER]
    facts += traits({name: sent[name] for name in sent.keys() - {"identityMap", "segmentMembership"}}, None)
    wanted = fold(namespace or _customer_namespace(profile))
    ids = {one.id for name, listed in profile.identity_map.items() if fold(name) == wanted for one in listed if one.id}
    if len(ids) > MAX_IDS:
        raise BadInput(f"A profile may have {MAX_IDS} ids in its namespace.", "identityMap")
    if not ids:
        return [PassedOver("no_customer", wanted)]
    return [*(Report(customer_id, facts) for customer_id in sorted(ids)), *unclear]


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
