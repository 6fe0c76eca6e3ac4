"""What the shop says about its items. The catalogue is optional: an item that is not in it can still be offered."""

from typing import Annotated, TypeAlias

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    StrictBool,
    StringConstraints,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
)

from penchant_models.config import Strict
from penchant_models.values import as_id, fold

MAX_ITEMS = 1_000_000
MAX_ATTRIBUTES = 100
MAX_ATTRIBUTE_NAME = 100
MAX_ATTRIBUTE_TEXT = 200
MAX_ATTRIBUTE_VALUES = 250


def _web_address(url: str) -> str:
    if not url.lower().startswith(("http://", "https://", "/")):
        raise ValueError("an address must begin with http://, https:// or /")
    return url


_NO_NUL = r"^[^\x00]*$"
ItemId = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=256, pattern=_NO_NUL), AfterValidator(as_id)
]
Label = Annotated[str, StringConstraints(strip_whitespace=True, max_length=1000, pattern=_NO_NUL)]
Address = Annotated[Label, AfterValidator(_web_address)]
AttributeName = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_ATTRIBUTE_NAME, pattern=r"^[^\x00-\x1f]*$"),
]
_Text = Annotated[str, StringConstraints(strict=True, max_length=MAX_ATTRIBUTE_TEXT, pattern=_NO_NUL)]
_Single: TypeAlias = (
    _Text
    | StrictBool
    | Annotated[int, Field(strict=True, gt=-(10**15), lt=10**15)]
    | Annotated[float, Field(strict=True, gt=-1e15, lt=1e15)]
)
Attribute: TypeAlias = _Single | Annotated[list[_Single], Field(max_length=MAX_ATTRIBUTE_VALUES)]


class Item(Strict):
    """In a change, a field that is left out keeps its value, and null clears it."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    item: ItemId
    """The id, which is compared without case or outer spaces."""
    name: Label | None = None
    category: Label | None = None
    price: float | None = Field(None, ge=0)
    margin: float | None = Field(None, ge=-1, le=1)
    """Profit as a share of the price."""
    stock: int | None = Field(None, ge=-(10**9), le=10**9)
    """An item with a stock of zero or less is never offered. Null means that stock is not tracked."""
    url: Address | None = None
    image: Address | None = None
    hidden: bool = False
    """Never offered: postage, fees, discontinued lines."""
    sensitive: bool = False
    """Never causes an offer, so that no offer reveals it."""
    attributes: dict[AttributeName, Attribute | None] = Field(default_factory=dict)
    """What else a filter can test, such as the brand, under names in lower case. Each is changed apart."""

    @field_validator("attributes", mode="wrap")
    @classmethod
    def _named_apart(cls, given: object, validate: ValidatorFunctionWrapHandler) -> dict[str, Attribute | None]:
        try:
            attributes = {fold(name): value for name, value in validate({} if given is None else given).items()}
        except ValidationError as error:
            which = "".join(f"{name!r:.60} does not fit: " for name in error.errors()[0]["loc"][:1])
            raise ValueError(
                f"{which}an attribute has a name of up to {MAX_ATTRIBUTE_NAME} characters, and is text of up to "
                f"{MAX_ATTRIBUTE_TEXT}, a number, true, false, or a list of up to {MAX_ATTRIBUTE_VALUES} of these"
            ) from None
        if not FIELDS.isdisjoint(attributes):
            raise ValueError(f"{min(FIELDS.intersection(attributes))} is a field of the item, not an attribute")
        return attributes


FIELDS = frozenset(Item.model_fields) - {"attributes"}
