"""What Target's ids and reserved parameters mean in Penchant's words."""

import re
from collections.abc import Iterable
from hashlib import blake2s
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError

from penchant.domain.validation import first_complaint
from penchant.integrations.target.messages import Details, Ids
from penchant_models.audiences.rule import Condition
from penchant_models.errors import BadInput

CONSENT = "consent"
AGREES = Condition(feature=CONSENT, op="in", value=(True,))
REFUSES = Condition(feature=CONSENT, op="not_in", value=(True,))
"""Neither holds of a missing value. The on-device rules test these same two."""
PROFILE_PREFIX = "profile."
CUSTOMER_TOKEN = "penchant.customer_token"
ITEM_LISTS = {"penchant.cart": "cart", "cartIds": "cart", "penchant.exclude": "exclude", "excludedIds": "exclude"}
"""Each parameter that lists items, and the field of a decision request that it fills."""
RESERVED = frozenset({CONSENT, CUSTOMER_TOKEN, "penchant.limit", "penchant.explain", *ITEM_LISTS})
"""The parameters that are not features."""
_LOCATION_HINT = re.compile(r"\.[^._]+_[^._]*$")

Shape = TypeVar("Shape", bound=BaseModel)


class Caller(NamedTuple):
    """Whom a call is about. The fields are those of a decision request and of an event."""

    session_id: str
    visitor_id: str | None
    customer_id: str | None
    customer_token: str | None
    consent: bool | None


def ids_to_return(sent: Ids | None, session_id: str) -> Ids:
    """The ids that came, or else a `tntId`, which a retry and the rest of the session are given too.

    A `tntId` that ends like `.28_0` would send the SDK's next call to Adobe, so that ending is left off.
    """
    if not sent or not any(sent.values()):
        return {"tntId": blake2s(session_id.encode(), digest_size=16, person=b"tntId").hexdigest()}
    if (tnt_id := sent.get("tntId")) and "." in tnt_id:
        return sent | {"tntId": _LOCATION_HINT.sub("", tnt_id)}
    return sent


def caller_of(ids: Ids, session_id: str, details: Iterable[Details]) -> Caller:
    """The visitor is the id that the SDKs hash on the device. One refusal of consent holds for the whole call."""
    customer_id = ids.get("thirdPartyId")
    visitor_id = ids.get("marketingCloudVisitorId") or (ids.get("tntId") or "").partition(".")[0] or customer_id
    for other in ids.get("customerIds") or ():
        if not customer_id and other.get("authenticatedState") == "authenticated":
            customer_id = other.get("id")
    token, consent = None, None
    for one in details:
        if parameters := one.get("parameters"):
            token = sent if isinstance(sent := parameters.get(CUSTOMER_TOKEN), str) and sent else token
            if CONSENT in parameters and consent is not False:
                said = parameters[CONSENT]
                consent = False if REFUSES.holds(said) else AGREES.holds(said) or consent
    return Caller(session_id, visitor_id, customer_id, token, consent)


def checked(shape: type[Shape], fields: dict[str, Any], where: str) -> Shape:
    """`where` is the part of the Delivery request that the fields came from."""
    try:
        return shape.model_validate(fields)
    except ValidationError as error:
        field, fault = first_complaint(error)
        raise BadInput(f"{where}: {field}: {fault}.", where) from None
