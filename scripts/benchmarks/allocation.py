"""What `best` and `personal` earn in closed loops, and how often their readout is wrong.

Arguments name the parts to run: best, change, airline, alike, verdicts, coverage. The default is all of them.
"""

import sys

import numpy as np
import polars as pl
import xgboost as xgb
from allocation_loops import Loop, World, alike, auto_allocate, steady, watch
from harness import DATA, row

from penchant_models import propensity
from penchant_models.arrays import Floats

WORLDS = (3, 3, 3.3, 4), (5, 5, 5, 5.5), (2, 2.5, 3, 2, 2, 2.1)
VISITORS, ROUND = 100_000, 2500
WORTH = {"wants_extra_baggage": 20.0, "wants_preferred_seat": 44.0, "wants_in_flight_meals": 30.0}
HISTORY = 20_000


def mean(values: list[float], spec: str = ".0f") -> str:
    return f"{np.mean(values):{spec}} ± {np.std(values, ddof=1) / np.sqrt(len(values)):{spec}}"


def compare(job: str, ours: list[float], peer: str, theirs: list[float], most: float) -> None:
    ratio = float(np.mean(ours) / np.mean(theirs))
    row(job, mean(ours), f"{peer}: {mean(theirs)}", f"{ratio:.2f}", f"{most} or less", ratio <= most)


def at_least(job: str, shares: list[float], least: float) -> None:
    row(job, mean(shares, ".1%"), "", "", f"{least:.0%} or more", bool(np.mean(shares) >= least))


def best(seeds: int = 60) -> None:
    for rates in WORLDS:
        ours = [Loop(steady(rates, VISITORS, seed), "best", seed, ROUND).to_the_end().lost for seed in range(seeds)]
        theirs = [auto_allocate(steady(rates, VISITORS, seed), ROUND, seed) for seed in range(seeds)]
        compare(f"Conversions lost at {rates}%", ours, "Auto-Allocate", theirs, 0.5)


def change(seeds: int = 20) -> None:
    rates = np.repeat([[0.03, 0.03, 0.05], [0.05, 0.03, 0.03]], VISITORS // 2, axis=0)
    loops = [Loop(World.of_rates(rates, seed), "best", seed, ROUND).to_the_end() for seed in range(seeds)]
    theirs = [auto_allocate(loop.world, ROUND, seed) for seed, loop in enumerate(loops)]
    compare("The best arm changes halfway", [loop.lost for loop in loops], "Auto-Allocate", theirs, 1)
    at_least("The new best arm's share at the end", [loop.experiment.shares[0] for loop in loops], 0.8)


def attainable(features: pl.DataFrame, outcomes: Floats) -> Floats:
    """What each booking earns by the choice of boosted trees that know all three flags of the other nine tenths."""
    table = features.with_columns(pl.col(pl.String).cast(pl.Categorical)).to_pandas()
    folds, expected = np.arange(len(table)) % 10, np.empty_like(outcomes)
    for fold in range(10):
        trees = xgb.XGBRegressor(
            n_estimators=100, max_depth=4, learning_rate=0.08, enable_categorical=True, max_cat_threshold=16
        )
        expected[folds == fold] = trees.fit(table[folds != fold], outcomes[folds != fold]).predict(table[folds == fold])
    return np.asarray(outcomes[np.arange(len(table)), expected.argmax(axis=1)])


def airline_bookings() -> tuple[pl.DataFrame, pl.DataFrame, Floats]:
    """The bookings in random order, their features, and what each earns under each arm."""
    bookings = pl.read_csv(DATA / "airline_bookings.csv", encoding="utf8-lossy").sample(
        fraction=1, shuffle=True, seed=0
    )
    return bookings, bookings.drop(*WORTH, "booking_complete"), bookings[[*WORTH]].to_numpy() * [*WORTH.values()]


def airline(seeds: int = 6) -> None:
    bookings, features, outcomes = airline_bookings()
    ideal = attainable(features, outcomes)
    row(
        "A visitor earns at most", f"{ideal.mean():.2f}", f"Best single arm: {outcomes.mean(0).max():.2f}", "", "", True
    )

    def share_of_gain(facts: pl.DataFrame, among: slice, seed: int) -> float:
        order = np.random.default_rng(seed).permutation(np.arange(len(outcomes))[among])
        loop = Loop(World(outcomes[order], outcomes[order], facts[order]), "personal", seed, 1000).to_the_end()
        single = outcomes[among].mean(axis=0).max()
        return float((loop.earned.mean() - single) / (ideal[among].mean() - single))

    cold = [share_of_gain(features, slice(None), seed) for seed in range(seeds)]
    at_least("Share of the gain from a cold start", cold, 0.65)
    for flag in WORTH:
        history = bookings[:HISTORY].drop({*WORTH, "booking_complete"} - {flag})
        scores = propensity.fit(history, propensity.PropensityConfig(target=flag)).predict_proba(bookings)
        features = features.with_columns(pl.Series(f"score.{flag}", scores[:, 1]))
    warm = [share_of_gain(features, slice(HISTORY, None), seed) for seed in range(seeds)]
    at_least("The same, with three propensity models live", warm, 0.8)


def nobody_differs(seeds: int = 16) -> None:
    losses = {
        allocation: [Loop(alike(WORLDS[0], VISITORS, s), allocation, s, ROUND).to_the_end().lost for s in range(seeds)]
        for allocation in ("best", "personal")
    }
    compare("Conversions lost by personal where nobody differs", losses["personal"], "best", losses["best"], 1.25)


def watched(rates: tuple[float, ...], runs: int) -> None:
    verdicts, missed, alarms = np.mean([watch(rates, 14, 700, seed) for seed in range(runs)], axis=0)
    found = {"An interval of earnings misses": missed, "A sample-ratio alarm": alarms}
    for fault, share in ({"A false verdict": verdicts} | found if len(set(rates)) == 1 else found).items():
        row(f"{fault}, ever in {runs:,} runs at {rates}%", f"{share:.1%}", "", "", "5% or less", share <= 0.05)


PARTS = {
    "best": best,
    "change": change,
    "airline": airline,
    "alike": nobody_differs,
    "verdicts": lambda: watched((4, 4, 4), 2000),
    "coverage": lambda: watched((4, 4, 6), 500),
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
