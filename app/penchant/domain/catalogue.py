"""What the shop says about its items. The catalogue is optional: an item that is not in it can still be offered."""

from typing import Annotated

from pydantic import AfterValidator, ConfigDict, Field, StringConstraints

from penchant_models.config import Strict
from penchant_models.values import as_id

MAX_ITEMS = 1_000_000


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
