"""How much one network address may say. Anyone can pose as many visitors, but not as easily as many addresses.

The limits grow with the square root of the whole, as chance does. So an address that keeps within them moves a figure
by less than its standard error, while a large site leaves room for offices and mobile networks.
"""

import math
from typing import NamedTuple

LEAST_SHARE = 5
LEAST_CROWD = 50
MAX_ORDER_LINES = 100
ENOUGH_ROWS = 100
PROXY_ADVICE = "Behind a proxy, all visitors seem to have its address until it is in `PENCHANT_TRUSTED_PROXIES`."


class Crowds(NamedTuple):
    """The addresses that are left out, and how many visitors' data goes with them and stays."""

    addresses: list[str]
    left_out: int
    kept: int


def most_enrolled(everyone: int) -> int:
    """The most visitors that one address may enrol in an experiment which has `everyone`."""
    return max(LEAST_CROWD, math.isqrt(everyone))


def fair_share(squares: float, typical: float = 1) -> float:
    """The most that one address may add to a sum whose terms have these `squares`. For a count, those are the count."""
    return max(LEAST_SHARE * typical, math.sqrt(squares) / 2)


def rests_on_few(kept: int, left_out: int, enough: int = ENOUGH_ROWS) -> bool:
    """Whether crowded addresses gave most of the data, and too little is left without them."""
    return kept < min(left_out, enough)
