"""An mbox's parameters as features and options. A page sends whatever Target takes, so none ever fails a call."""

from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Annotated, Any, TypeAlias

from pydantic import Field, TypeAdapter, ValidationError

from penchant.domain.decisions import MAX_FEATURES, MAX_ID, MAX_ITEMS, MAX_OFFERS, FeatureValue, Id, Name
from penchant.domain.feature_names import name_to_send
from penchant.integrations.ignored import PassedOver
from penchant.integrations.target.messages import Details
from penchant.integrations.target.parameters import ITEM_LISTS, PROFILE_PREFIX, RESERVED
from penchant.serving.scoring import Propensities
from penchant_models.audiences.rule import Condition
from penchant_models.errors import BadInput

Check: TypeAlias = Callable[[object], dict[str, Any]]

_EXPLAINS = Condition(feature="penchant.explain", op="in", value=(True,))
_FEATURES: Check = TypeAdapter(dict[Name, FeatureValue]).validator.validate_python
_ITEMS: Check = TypeAdapter(dict[str, Id]).validator.validate_python
_LIMITS: Check = TypeAdapter(dict[str, Annotated[int, Field(ge=0, le=MAX_OFFERS)]]).validator.validate_python


def flatten(details: Details) -> None:
    """Gives nested values dotted names, as at.js does for a page's parameters but not for those of one call."""
    for values in details.get("parameters"), details.get("profileParameters"):
        if values and not {dict, list}.isdisjoint(map(type, values.values())):
            leaves = list(_leaves(values, ""))
            values.clear()
            values.update(leaves)


def _leaves(values: Mapping[str, Any] | list[Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in enumerate(values) if isinstance(values, list) else values.items():
        name = f"{prefix}{key}"
        if isinstance(value, dict | list) and value and len(name) < MAX_ID:
            yield from _leaves(value, f"{name}.")
        else:
            yield name, None if value == {} else "" if value == [] else value


class Values:
    """Reads the flattened details of one call. What does not fit is left out, and noted in `unfit`."""

    def __init__(self, propensities: Propensities) -> None:
        self._propensities = propensities
        self.unfit = list[PassedOver]()

    def features(self, details: Details) -> dict[str, Any]:
        sent = details.get("parameters") or {}
        if not _are_plain(sent):
            own = (name for name in sent if name not in RESERVED and _list_of(name) not in ITEM_LISTS)
            sent = {name_to_send(name): sent[name] for name in own}
        if profile := details.get("profileParameters"):
            sent = sent | {PROFILE_PREFIX + name: value for name, value in profile.items()}
        features = self._fitting(_FEATURES, sent, MAX_FEATURES)
        if self._suit_the_models(features):
            return features
        return {name: value if self._suits(name, value) else None for name, value in features.items()}

    def options(self, details: Details) -> dict[str, Any]:
        """The fields of a decision request, besides its features, that an mbox sets."""
        options: dict[str, Any] = {"viewing": self.product(details)}
        parameters, listed = details.get("parameters") or {}, dict[str, list[Any]]()
        if _are_plain(parameters):
            return options
        for name, value in parameters.items():
            if value is not None and (field := ITEM_LISTS.get(name) or ITEM_LISTS.get(_list_of(name))):
                is_joined = isinstance(value, str) and name in ITEM_LISTS
                listed.setdefault(field, []).extend(value.split(",") if is_joined else [value])
        options |= {field: self.items(field, items) for field, items in listed.items()}
        if (limit := parameters.get("penchant.limit")) not in (None, ""):
            options["limit"] = self._fitting(_LIMITS, {"penchant.limit": limit}, 1).get("penchant.limit")
        if _EXPLAINS.feature in parameters:
            options["explain"] = _EXPLAINS.holds(parameters[_EXPLAINS.feature])
        return options

    def product(self, details: Details) -> str | None:
        """Target's own field, or else the parameter by which Recommendations knows the page's item."""
        sent = (details.get("product") or {}).get("id") or (details.get("parameters") or {}).get("entity.id")
        return next(iter(self.items("product", [sent])), None) if sent else None

    def items(self, name: str, sent: list[Any]) -> list[str]:
        given = {f"{name}.{place}": item for place, item in enumerate(sent) if item is not None and str(item).strip()}
        return list(self._fitting(_ITEMS, given, MAX_ITEMS).values())

    def _fitting(self, check: Check, sent: dict[str, Any], most: int) -> dict[str, Any]:
        if len(sent) > most:
            self.unfit += [PassedOver("unfit_parameter", name) for name in islice(sent, most, None)]
            sent = dict(islice(sent.items(), most))
        try:
            return check(sent)
        except ValidationError as error:
            faulty = {str(fault["loc"][0]) for fault in error.errors()}
        self.unfit += [PassedOver("unfit_parameter", name) for name in faulty]
        return check({name: value for name, value in sent.items() if name not in faulty})

    def _suits(self, name: str, value: Any) -> bool:
        if not (suits := self._suit_the_models({name: value})):
            self.unfit.append(PassedOver("unfit_parameter", name))
        return suits

    def _suit_the_models(self, features: dict[str, Any]) -> bool:
        try:
            self._propensities.check(features)
        except BadInput:
            return False
        return True


def _are_plain(parameters: dict[str, Any]) -> bool:
    """Whether all are features under their own names, as one pass over the names shows for most calls."""
    names = "".join(parameters)
    return "." not in names and "$" not in names and RESERVED.isdisjoint(parameters)


def _list_of(name: str) -> str:
    """The list that a name such as `excludedIds.0` is a member of, which is how at.js spells an array."""
    head, _, place = name.rpartition(".")
    return head if place.isdigit() else ""
