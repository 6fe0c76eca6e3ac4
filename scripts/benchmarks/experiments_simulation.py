"""Simulated tests, read every day by the real readout: how often is the verdict false, and how often is a lift found?

An argument sets the number of runs. The tests run the same shops fewer times.
"""

import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from penchant_models.experiments.config import Monitoring, PlanConfig
from penchant_models.experiments.extremes import cap_of
from penchant_models.experiments.moments import Cell, Moments
from penchant_models.experiments.plan import plan
from penchant_models.experiments.readout import Tally, read

DAYS = 28
PLANNED = Monitoring(planned_days=DAYS)


@dataclass(frozen=True)
class Shop:
    arrivals: Sequence[int] = (1000,) * DAYS
    """New visitors on each day."""
    weights: Sequence[float] = (1, 1)
    buyers: float = 0.05
    lift: float = 0
    """In the share of buyers, in every arm but the control."""
    returning: bool = False
    """Buyers come back, each at a pace of their own, in place of buying once on their first day."""
    tail: float | None = None
    """The metric is revenue, from orders with this Pareto index. Below 2 their variance is infinite."""
    in_cents: bool = False
    """One of the control's buyers is reported at 100 times what they spent."""
    capped: bool = True


SHOPS = {
    "daily looks": Shop(),
    "90/10 split at 0.5% conversion": Shop(weights=(9, 1), buyers=0.005),
    "returning visitors, revenue": Shop(arrivals=(4000, 1000, *(50,) * (DAYS - 2)), returning=True, tail=3),
    "heavy-tailed revenue, 90/10 split": Shop(weights=(9, 1), buyers=0.03, tail=1.5),
    "heavy-tailed revenue, equal split": Shop(buyers=0.03, tail=1.5),
    "four arms": Shop(weights=(1, 1, 1, 1)),
    "traffic raised 20-fold on day 20": Shop(arrivals=(*(200,) * 19, *(4000,) * 9)),
}


def simulate(shop: Shop, random: np.random.Generator) -> Tally:
    split = random.multinomial(shop.arrivals, np.divide(shop.weights, sum(shop.weights)))
    totals = [
        _running_totals(shop, random.binomial(visitors, shop.buyers * (1 + shop.lift * (arm > 0))), random)
        for arm, visitors in enumerate(split.T)
    ]
    if shop.in_cents:
        totals[0][0] *= 100
    cap = cap_of(np.concatenate([each[:, -1] for each in totals])) if shop.capped else None
    cells = []
    for arm, (visitors, so_far) in enumerate(zip(split.T.tolist(), totals, strict=True)):
        for day, (count, sums) in enumerate(zip(visitors, _daily_sums(so_far.clip(0, cap)), strict=True), 1):
            cells += [Cell(None, arm, day, Moments(count)), Cell("metric", arm, day, Moments(0, *sums))]
    return Tally([f"arm {arm}" for arm in range(split.shape[1])], shop.weights, ["metric"], cells, len(split))


def _running_totals(shop: Shop, buyers: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Each buyer's outcome at the end of each day, as buyers × days."""
    days = np.arange(len(buyers))
    first = np.repeat(days, buyers)[:, None]
    pace = random.beta(0.5, 4, first.shape)
    orders = (days >= first) & (random.random((len(first), len(days))) < pace) if shop.returning else days == first
    amounts = orders.astype(float)
    if shop.tail:
        amounts[orders] = 30 * (1 + random.pareto(shop.tail, orders.sum()))
    return amounts.cumsum(axis=1) if shop.tail else amounts.cumsum(axis=1).clip(0, 1)


def _daily_sums(so_far: np.ndarray) -> list[list[float]]:
    """What each day adds to the number of buyers, to their totals and to the squares of their totals."""
    sums = np.array([(so_far > 0).sum(axis=0), so_far.sum(axis=0), (so_far**2).sum(axis=0)], dtype=float)
    added: list[list[float]] = np.diff(sums, prepend=0).T.tolist()
    return added


def crossings(shop: Shop, config: Monitoring, runs: int, seed: int = 0) -> dict[str, float]:
    """The share of tests in which, on any day, an arm was declared better ("ship") or else worse ("stop")."""
    random = np.random.default_rng(seed)
    found: Counter[str] = Counter()
    for _ in range(runs):
        comparisons = read(simulate(shop, random), config).comparisons
        found[min((str(each.verdict) for each in comparisons if each.decided_on_day), default="neither")] += 1
    return {verdict: found[verdict] / runs for verdict in ("ship", "stop")}


def as_planned(config: PlanConfig) -> tuple[Shop, Monitoring]:
    """A shop that has exactly the planned lift and traffic, and the monitoring that the plan is for."""
    total = plan(config).total or 0
    shop = Shop((round(total / DAYS),) * DAYS, config.weights, config.baseline or 0, config.mde or 0)
    days = DAYS if config.method == "sequential" else None
    return shop, Monitoring(planned_days=days, expected_visitors=total, one_sided=config.one_sided)


def main(runs: int) -> None:
    methods = {
        "planned end": PLANNED,
        "no end": Monitoring(),
        "one-sided": Monitoring(planned_days=DAYS, one_sided=True),
    }
    for name, shop in SHOPS.items():
        for method, config in methods.items():
            shares = crossings(replace(shop, lift=0), config, runs)
            false = shares["ship"] if config.one_sided else sum(shares.values())
            print(f"False positives, {name}, {method}: {false:.1%}", flush=True)
    plans = {
        "planned end": PlanConfig(baseline=0.05, mde=0.2),
        "no end": PlanConfig(baseline=0.05, mde=0.2, method="always_valid"),
        "90/10 split": PlanConfig(baseline=0.05, mde=0.2, weights=(9, 1)),
        "10/90 split": PlanConfig(baseline=0.05, mde=0.2, weights=(1, 9)),
    }
    for name, planned in plans.items():
        print(f"Power, planned for 80%, {name}: {crossings(*as_planned(planned), runs)['ship']:.1%}", flush=True)
    winners = {
        "ordinary orders": Shop(lift=0.2, tail=3),
        "one order in cents": Shop(lift=0.2, tail=3, in_cents=True),
        "heavy tails": Shop(lift=0.2, tail=1.5),
    }
    for name, shop in winners.items():
        without, with_cap = (crossings(replace(shop, capped=cap), PLANNED, runs)["ship"] for cap in (False, True))
        print(f"Power on revenue, {name}: {without:.1%} without the cap, {with_cap:.1%} with it", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 2000)
