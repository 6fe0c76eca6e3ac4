"""Fills Numba's cache, so that the tests' many processes do not each compile the same kernels."""

from datetime import date

from penchant_models import baskets, propensity
from penchant_models.simulated.bookings import simulate_bookings
from penchant_models.simulated.extras import simulate_orders

if __name__ == "__main__":
    propensity.fit(simulate_bookings(2000), propensity.PropensityConfig(target="hotel", depth=2, segments=2)).audience()
    baskets.fit(simulate_orders(300, date(2026, 6, 30)), baskets.BasketsConfig(order="order", item="item"))
