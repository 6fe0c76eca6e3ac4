"""What training knows of one customer, as the short text that is handed back in `Shopper.profile`."""

from binascii import a2b_base64, b2a_base64
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

HAD = np.dtype([("item", "<u4"), ("times", "<f2"), ("faded", "<f2"), ("fresh", "<f2")])
"""An item that the customer has had: in how many orders, and that count faded slowly and quickly. All are 0 for an
item that was rated low."""
TASTE = np.dtype([("item", "<u4"), ("cause", "<u4"), ("score", "<f2")])
"""An item that suits the customer's history, the best scoring 1, and the item of theirs that is closest to it."""

MAX_HALVINGS = 20
"""No purchase fades further, so none is ever lost to rounding."""
FRESH_SPEED = 5.0
"""How many times faster `fresh` fades than `faded`."""


class Profile(NamedTuple):
    level: int
    """The code of the customer's attribute, or -1."""
    orders: float
    """The faded count of their orders."""
    had: NDArray[Any]
    """Strongest first."""
    taste: NDArray[Any]

    def to_text(self) -> str:
        had, taste = (b2a_base64(part.tobytes(), newline=False).decode() for part in (self.had, self.taste))
        return f"{self.level} {self.orders:.3g} {had} {taste}"

    @classmethod
    def from_text(cls, text: str) -> Self:
        level, orders, had, taste = text.split(" ")
        return cls(
            int(level), float(orders), np.frombuffer(a2b_base64(had), HAD), np.frombuffer(a2b_base64(taste), TASTE)
        )


STRANGER = Profile(-1, 0.0, np.empty(0, HAD), np.empty(0, TASTE))
