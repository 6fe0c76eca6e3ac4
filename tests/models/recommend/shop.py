"""A simulated shop with a planted truth: each order is from one aisle, and each customer keeps to two aisles."""

from datetime import date, timedelta

import numpy as np
import polars as pl

from penchant_models.recommend.config import RecommenderConfig

AISLES, PER_AISLE = 12, 10
CONFIG = RecommenderConfig(item="item", order="order", customer="customer", date="date")


def aisle_of(item):
    return int(item.upper().removeprefix("A").partition("-")[0])


def aisles_of(customer):
    number = int(customer.removeprefix("customer-"))
    return {number % AISLES, (number + 1) % AISLES}


def favourite_of(customer):
    """The item that is in most of the customer's orders, whatever their aisle."""
    return f"A{50 + int(customer.removeprefix('customer-')) % 40}-0"


def shop(orders=1500, customers=150, *, favourites=False, per_aisle=PER_AISLE):
    rng, rows = np.random.default_rng(0), []
    for order in range(orders):
        customer = f"customer-{rng.integers(customers)}"
        aisle = rng.choice(sorted(aisles_of(customer)))
        items = [f"A{aisle}-{item}" for item in rng.choice(per_aisle, 4, replace=False)]
        items += [favourite_of(customer)] * (favourites and rng.random() < 0.8)
        day = date(2026, 1, 1) + timedelta(order * 300 // orders)
        rows += [(f"order-{order}", customer, day, item, "North" if aisle < 6 else "South") for item in items]
    return pl.DataFrame(rows, ["order", "customer", "date", "item", "region"], orient="row")


def rated(customers=300):
    """Each customer rates items of their own aisles 5, and some of the others 1."""
    rng, rows = np.random.default_rng(0), []
    for customer in (f"customer-{number}" for number in range(customers)):
        for aisle in range(AISLES):
            own = aisle in aisles_of(customer)
            items = rng.choice(PER_AISLE, 6 if own else 2, replace=False)
            rows += [(customer, f"A{aisle}-{item}", 5 if own else 1) for item in items]
    return pl.DataFrame(rows, ["customer", "item", "rating"], orient="row")
