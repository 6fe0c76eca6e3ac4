"""The audience search beside pysubgroup, the lift that audiences keep, and the cost of matching and measuring rules."""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl
import pysubgroup as ps
from harness import DATA, against_limit, against_peer, best_seconds
from sklearn.model_selection import train_test_split

from penchant_models.audiences.config import SearchConfig
from penchant_models.audiences.labelled import Labelled
from penchant_models.audiences.matcher import Matcher
from penchant_models.audiences.measure import measure
from penchant_models.audiences.rule import Condition, Rule
from penchant_models.audiences.search import find
from penchant_models.propensity.config import PropensityConfig
from penchant_models.propensity.fit import fit

WANTS = ["wants_extra_baggage", "wants_preferred_seat", "wants_in_flight_meals"]


def trained(frame: pl.DataFrame, target: str, depth: int | None = None) -> Labelled:
    train, test = train_test_split(np.arange(len(frame)), test_size=0.3, stratify=frame[target], random_state=42)
    rows = fit(frame[train], PropensityConfig(target=target, depth=depth), test=frame[test]).rows
    return Labelled(rows["features"].struct.unnest(), rows["outcome"], rows["split"] == "held_out", None, rows["score"])


def public_tasks() -> Iterator[tuple[str, Labelled]]:
    airline = pl.read_csv((DATA / "airline_bookings.csv").read_text("latin-1").encode())
    for target in WANTS:
        yield target, trained(airline.drop({*WANTS, "booking_complete"} - {target}), target)
    yield "booking_complete", trained(airline, "booking_complete")
    shoppers = pl.read_csv(DATA / "online_shoppers.csv", separator=";", infer_schema_length=None)
    yield "Revenue", trained(shoppers.drop("PageValues"), "Revenue")


def wide_task() -> Labelled:
    """Simulated: 80 numbers and 20 categories, of which 12 and 3 matter."""
    random = np.random.default_rng(0)
    numbers, codes = random.normal(size=(50_000, 80)), random.integers(0, 12, (50_000, 20))
    margin = numbers[:, :12] @ 0.7 ** np.arange(12) + (codes[:, :3] < 3) @ [0.9, 0.6, 0.3] - 2
    columns = {f"number_{at}": column for at, column in enumerate(numbers.T)}
    columns |= {f"category_{at}": np.array(list("abcdefghijkl"))[column] for at, column in enumerate(codes.T)}
    return trained(pl.DataFrame(columns | {"bought": random.logistic(size=50_000) < margin}), "bought", depth=4)


def against_pysubgroup(name: str, data: Labelled) -> None:
    """The peer does less: it finds single conjunctions of three conditions, with no lists and no set reach.

    It gets its fastest algorithm with a beam of only three, categorical columns, and no selector for rare levels.
    """
    table = data.features.with_columns(pl.col(pl.String).cast(pl.Categorical), outcome=data.outcome).to_pandas()
    train, test = table[~data.held_out], table[data.held_out]

    def peer() -> "ps.Conjunction":
        selectors = ps.create_selectors(train, nbins=10, intervals_only=False, ignore=["outcome"])
        selectors = [selector for selector in selectors if selector.covers(train).sum() >= 20]
        task = ps.SubgroupDiscoveryTask(
            train, ps.BinaryTarget("outcome", True), selectors, ps.StandardQF(0.5), result_set_size=3, depth=3
        )
        return ps.BeamSearch(beam_width=3).execute(task).to_descriptions()[0][1]

    best = []
    their_seconds = best_seconds(lambda: best.append(peer()), 1)
    theirs = best[0].covers(test)
    ours = find(data, SearchConfig(reach=theirs.mean()))
    their_lift = test["outcome"][theirs].mean() / test["outcome"].mean()
    assert (ours.lift_high or 0) >= their_lift, "the peer's rule is clearly better"
    job = f"Audience search, {name} (lift {ours.lift:.2f} against {their_lift:.2f} at the peer's {theirs.mean():.0%})"
    against_peer(job, best_seconds(partial(find, data, SearchConfig())), "pysubgroup", their_seconds, 3)


def lift_kept(tasks: dict[str, Labelled]) -> None:
    for reach, most_lost in [(0.1, 5), (0.2, 10)]:
        found = [find(data, SearchConfig(reach=reach)) for data in tasks.values()]
        lost = 100 - 100 * np.mean([audience.lift_kept for audience in found])
        against_limit(f"Lift lost to the model at {reach:.0%} reach, mean of five tasks", lost, most_lost, "%")
        miss = 100 * max(abs(audience.reach - reach) for audience in found)
        against_limit(f"Worst miss of {reach:.0%} reach", miss, 1.5, "points")


def matching(data: Labelled) -> None:
    visitors, random = data.features.sample(1000, seed=0).to_dicts(), np.random.default_rng(0)

    def condition(feature: str) -> Condition:
        value = visitors[random.integers(len(visitors))][feature]
        if isinstance(value, float):
            return Condition(feature=feature, op=random.choice(["<", ">="]).item(), value=value)
        return Condition(feature=feature, op="in", value=(value,))

    rules = {
        str(number): Rule.of(map(condition, random.choice(data.features.columns, 3, replace=False).tolist()))
        for number in range(200)
    }
    matcher = Matcher(rules)

    def one_by_one() -> list[list[str]]:
        return [[name for name, rule in rules.items() if rule.matches(visitor)] for visitor in visitors]

    assert list(map(matcher.matching, visitors)) == one_by_one()
    ours = best_seconds(lambda: list(map(matcher.matching, visitors)), 10) / len(visitors)
    against_peer("200 rules against a visitor", ours, "rule by rule", best_seconds(one_by_one) / len(visitors), 20)
    rule = find(data, SearchConfig()).rule
    against_limit("Measuring a rule on 15,000 rows", 1000 * best_seconds(partial(measure, rule, data)), 50, "ms")


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="pysubgroup")
    tasks = dict(public_tasks())
    lift_kept(tasks)
    for name, data in [*tasks.items(), ("100 simulated columns", wide_task())]:
        against_pysubgroup(name, data)
    matching(tasks[WANTS[0]])
