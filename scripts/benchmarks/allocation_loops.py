"""Closed loops: simulated visitors get their arms from a real `Experiment`, which learns from what they then do."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from penchant.domain.experiments import Experiment
from penchant_models.arrays import Floats
from penchant_models.experiments.adaptive_readout import Run, read
from penchant_models.experiments.learning import learn
from penchant_models.experiments.report import Readout
from penchant_models.experiments.traffic import Stakes, Traffic

START = datetime(2027, 1, 4, tzinfo=UTC)
PERSONAL_GROWTH = 1.15
"""To save time, a personal allocation learns only once its visitors have grown so much. A server does at 1.02."""


@dataclass(frozen=True)
class World:
    """Visitors in the order in which they come."""

    outcomes: Floats
    """(visitors, arms) What each would do under each arm."""
    expected: Floats
    """The same without luck."""
    facts: pl.DataFrame | None = None
    delays: Floats | float = 0
    """The days from exposure to outcome."""

    @classmethod
    def of_rates(
        cls, rates: Floats, seed: int, facts: pl.DataFrame | None = None, delays: Floats | float = 0
    ) -> "World":
        return cls(1.0 * (np.random.default_rng(seed).random((len(rates), 1)) < rates), rates, facts, delays)


class Loop:
    """An experiment that learns at the end of each day."""

    def __init__(
        self, world: World, allocation: str, seed: int, daily: int, costs: Sequence[float] = (), **setup: object
    ):
        visitors, arms = world.outcomes.shape
        names, prices = [f"arm-{arm}" for arm in range(arms)], np.array(costs or [0.0] * arms)
        design = {"name": "loop", "placement": "slot", "allocation": allocation, "window_hours": 0, **setup}
        self.experiment = Experiment.model_validate(
            design
            | {"arms": [{"name": name, "cost": cost} for name, cost in zip(names, prices, strict=True)]}
            | {"id": 1 + seed, "client_code": "loop", "state": "running"}
        )
        self.world, self.daily, self.seen = world, daily, 0
        self.stakes = Stakes(names, "conversion", 1, prices)
        self.arms, self.chances = np.zeros(visitors, np.intp), np.zeros((visitors, arms))

    def day(self) -> Run:
        """Enrols a day's visitors, and learns."""
        world, first, self.seen = self.world, self.seen, min(self.seen + self.daily, len(self.arms))
        facts = [{}] * (self.seen - first) if world.facts is None else world.facts[first : self.seen].to_dicts()
        given = [self.experiment.enrol(f"v{visitor}", own) for visitor, own in enumerate(facts, first)]
        self.arms[first : self.seen] = [each.position for each in given if each]
        self.chances[first : self.seen] = [each.chances for each in given if each]
        run, is_personal = self.run(), self.experiment.allocation == "personal"
        if is_personal and (last := self.experiment.learned) and len(run.counted) < PERSONAL_GROWTH * last.visitors:
            return run
        known = world.facts[: len(run.counted)] if is_personal and world.facts is not None else None
        learned = learn(run, self.experiment, START + timedelta(run.elapsed_days), facts=known)
        self.experiment = Experiment(**{name: getattr(self.experiment, name) for name in _KEPT}, learned=learned)
        return self.run()

    def to_the_end(self) -> "Loop":
        while self.seen < len(self.arms):
            self.day()
        return self

    def run(self) -> Run:
        """What the journal would hold now."""
        rows, now, experiment = np.arange(self.seen), self.seen / self.daily, self.experiment
        days, arms = (rows + 0.5) / self.daily, self.arms[rows]
        has_come = days + np.broadcast_to(self.world.delays, len(self.arms))[rows] <= now
        traffic = Traffic(arms, self.chances[rows], days, {"conversion": self.world.outcomes[rows, arms] * has_come})
        shares = dict(zip(self.stakes.arms, experiment.shares, strict=True))
        return Run(traffic, self.stakes, shares, START, now, experiment.window_hours / 24, experiment.learned)

    def readout(self) -> Readout:
        return read(self.run(), self.experiment)

    @property
    def earned(self) -> Floats:
        """What each visitor was expected to earn under their chances, before costs."""
        return np.asarray((self.chances * self.world.expected).sum(axis=1))

    @property
    def lost(self) -> float:
        """Against giving each visitor their best arm."""
        return float((self.world.expected.max(axis=1) - self.earned).sum())


_KEPT = [name for name in Experiment.model_fields if name != "learned"]


def steady(percentages: Sequence[float], visitors: int, seed: int) -> World:
    return World.of_rates(np.tile(np.array(percentages) / 100, (visitors, 1)), seed)


def auto_allocate(world: World, daily: int, seed: int) -> float:
    """What Adobe Target's published rule loses.

    It splits evenly until each arm has 1,000 visitors and 50 conversions. Then 40% go to the leader, 40% to the other
    arm with the highest Bernstein upper bound, and 20% evenly.
    """
    rng, count = np.random.default_rng(seed), world.outcomes.shape[1]
    visitors, conversions, lost = np.zeros(count), np.zeros(count), 0.0
    for first in range(0, len(world.outcomes), daily):
        shares = np.full(count, 1 / count)
        if visitors.min() >= 1000 and conversions.min() >= 50:
            rates, surprise = conversions / visitors, np.log(3 / 0.05) / visitors
            upper = rates + np.sqrt(2 * rates * (1 - rates) * surprise) + 3 * surprise
            upper[leader := rates.argmax()] = -1
            shares *= 0.2
            shares[[leader, upper.argmax()]] += 0.4
        outcomes, expected = world.outcomes[first : first + daily], world.expected[first : first + daily]
        given = rng.multinomial(1, shares, len(outcomes))
        visitors, conversions = visitors + given.sum(axis=0), conversions + (given * outcomes).sum(axis=0)
        lost += (expected.max(axis=1) - expected @ shares).sum()
    return float(lost)


def alike(percentages: Sequence[float], visitors: int, seed: int) -> World:
    """Some visitors buy twice as often as others, but the same arm is best for all."""
    rng = np.random.default_rng([seed, 1])
    facts = pl.DataFrame(
        {
            "device": rng.choice(["mobile", "desktop", "tablet"], visitors),
            "city": rng.integers(50, size=visitors).astype(str),
        }
        | {f"number{place}": rng.normal(size=visitors) for place in range(4)}
    )
    keenness = np.where(facts["number0"].to_numpy() > 0, 4 / 3, 2 / 3)
    return World.of_rates(np.outer(keenness, percentages) / 100, seed, facts)


def restless(percentages: Sequence[float], days: int, daily: int, seed: int) -> World:
    """Conversion doubles over the run and swings by 30% each week, and purchases take 12 hours on average."""
    day = np.arange(days * daily) / daily
    season = (1 + day / days) * (1 + 0.3 * np.sin(2 * np.pi * day / 7))
    delays = np.random.default_rng([seed, 1]).exponential(0.5, len(day))
    return World.of_rates(np.outer(season, percentages) / 100, seed, delays=delays)


class Watched(NamedTuple):
    """What someone who read an experiment every day was ever told."""

    verdict: bool
    """That an arm beats or trails the control, or is the best."""
    missed: bool
    """An interval of what was earned that did not hold the truth."""
    alarm: bool


def watch(percentages: Sequence[float], days: int, daily: int, seed: int) -> Watched:
    loop = Loop(restless(percentages, days, daily, seed), "best", seed, daily, window_hours=12)
    verdict = missed = alarm = False
    for _ in range(days):
        run = loop.day()
        readout, counted = read(run, loop.experiment), len(run.counted)
        adapting = readout.adapting
        assert adapting
        verdict |= adapting.leader_is_best or any(each.decided_on_day for each in readout.comparisons)
        alarm |= readout.sample_ratio.status == "alarm"
        has_come = 1 - np.exp((run.counted.days - run.elapsed_days) / 0.5)
        expected, earned = loop.world.expected[:counted], loop.earned[:counted]
        for found, other in (adapting.over_control, expected[:, 0]), (adapting.over_even_split, expected.mean(axis=1)):
            missed |= found is not None and not found.low - 1e-9 <= has_come @ (earned - other) <= found.high + 1e-9
    return Watched(verdict, missed, alarm)
