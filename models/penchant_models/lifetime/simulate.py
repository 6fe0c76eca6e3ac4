"""Simulated customers, who behave exactly as the models assume. Rates are per week."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

import numpy as np
import polars as pl

from penchant_models.arrays import Floats
from penchant_models.lifetime.arrays import WEEK_DAYS, to_day

_DAY_MS = 86_400_000


@dataclass(frozen=True, slots=True)
class Population:
    model: Literal["bgnbd", "mbgnbd", "pareto"] = "bgnbd"
    buying: tuple[float, float] = (0.8, 12.0)
    """r and alpha."""
    leaving: tuple[float, float] = (0.8, 2.5)
    """a and b; for Pareto/NBD, s and beta."""
    spending: tuple[float, float, float] = (6.0, 4.0, 25.0)
    """p, q and gamma."""


def customer_ids(customers: int) -> pl.Series:
    return ("customer-" + pl.int_range(1, customers + 1, eager=True).cast(pl.String).str.zfill(7)).alias("customer_id")


def simulate_purchases(
    customers: int,
    population: Population | None = None,
    *,
    days: int = 730,
    last_day: date = date(2026, 12, 31),
    seed: int = 0,
) -> pl.DataFrame:
    """Simulates `customer_id`, `timestamp` and `amount`, in time order, of customers who arrive evenly over `days`."""
    population, random = population or Population(), np.random.default_rng(seed)
    arrival = random.uniform(0, days, customers)
    r, alpha = population.buying
    daily_rate = random.gamma(r, 1 / (alpha * WEEK_DAYS), customers)
    open_days, most_repeats = _stays(population, days - arrival, random)

    buyer = np.repeat(np.arange(customers), random.poisson(daily_rate * open_days))
    delay = random.uniform(0, open_days[buyer])
    delay = delay[np.argsort(buyer * float(days) + delay)]
    kept = np.arange(len(buyer)) - np.searchsorted(buyer, buyer) < most_repeats[buyer]
    day = np.append(arrival, (arrival[buyer] + delay)[kept]) + to_day(last_day) + 1 - days
    buyer = np.append(np.arange(customers), buyer[kept])

    p, q, gamma = population.spending
    amount = random.gamma(p, 1 / random.gamma(q, 1 / gamma, customers)[buyer])
    return pl.DataFrame(
        {
            "customer_id": customer_ids(customers).gather(buyer),
            "timestamp": pl.Series((day * _DAY_MS).astype(np.int64) // 1000 * 1000).cast(pl.Datetime("ms")),
            "amount": np.maximum(amount.round(2), 0.01),
        }
    ).sort("timestamp", maintain_order=True)


def _stays(population: Population, observed_days: Floats, random: np.random.Generator) -> tuple[Floats, Floats]:
    """For how many of the observed days, and for how many repeat purchases at most, each customer stays."""
    customers, (shape, other) = len(observed_days), population.leaving
    if population.model == "pareto":
        weeks = random.exponential(size=customers) / np.maximum(random.gamma(shape, 1 / other, customers), 1e-12)
        return np.minimum(observed_days, weeks * WEEK_DAYS), np.full(customers, np.inf)
    occasions = random.geometric(np.maximum(random.beta(shape, other, customers), 1e-12))
    return observed_days, occasions.astype(np.float64) - (population.model == "mbgnbd")


def simulate_subscriptions(
    customers: int, retention: float = 0.9, *, days: int = 730, last_day: date = date(2026, 12, 31), seed: int = 0
) -> pl.DataFrame:
    """`customer_id`, `start`, `end` (null while it runs) and `fee` of monthly subscriptions."""
    random = np.random.default_rng(seed)
    start = pl.Series(to_day(last_day) - random.integers(0, days, customers)).cast(pl.Date)
    end = start.dt.offset_by(pl.Series(random.geometric(1 - retention, customers)).cast(pl.String) + "mo")
    fee = random.choice([9.0, 19.0, 49.0], customers, p=[0.6, 0.32, 0.08])
    rows = pl.DataFrame({"customer_id": customer_ids(customers), "start": start, "end": end, "fee": fee})
    return rows.with_columns(pl.when(pl.col("end") <= last_day).then("end"))
