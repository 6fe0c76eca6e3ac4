from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from penchant_models.experiments.adaptive_readout import read
from penchant_models.experiments.allocation import draw, floor, floored
from penchant_models.experiments.assignment import BUCKETS
from penchant_models.experiments.learning import Guard, learn
from penchant_models.experiments.policy import Policy
from penchant_models.experiments.traffic import Traffic
from penchant_models.uplift.binning import binned
from scripts.benchmarks.allocation_loops import START, Loop, World, alike, auto_allocate, restless, steady, watch


@given(st.lists(st.tuples(st.floats(0, 1), st.booleans()), min_size=1, max_size=19), st.floats(0, 1))
def test_every_open_arm_keeps_its_floor_and_is_drawn_as_often_as_its_chance_says(others, control):
    odds, is_open = zip((control, True), *others, strict=True)
    chances = floored(odds, is_open)
    assert sum(chances) == pytest.approx(1)
    assert all(
        chance >= floor(len(odds)) if opened else chance == 0 for chance, opened in zip(chances, is_open, strict=True)
    )
    drawn = np.bincount([draw(chances, number) for number in range(5, BUCKETS, 10)], minlength=len(odds))
    assert drawn / drawn.sum() == pytest.approx(chances, abs=0.0011)


def test_best_loses_under_half_of_what_auto_allocate_does():
    worlds = [steady((3, 3, 3.3, 4), 60_000, seed) for seed in range(3)]
    ours = sum(Loop(world, "best", seed, 2500).to_the_end().lost for seed, world in enumerate(worlds))
    assert ours < sum(auto_allocate(world, 2500, seed) for seed, world in enumerate(worlds)) / 2


def test_traffic_follows_when_the_best_arm_changes():
    loop = Loop(World.of_rates(np.repeat([[0.05, 0.2], [0.2, 0.05]], [10_000, 6000], axis=0), 0), "best", 0, 1000)
    loop.to_the_end()
    assert loop.chances[9999] == pytest.approx([0.025, 0.975])
    assert loop.experiment.shares[0] > 0.9


def test_an_arm_that_sells_more_but_costs_more_than_that_loses_traffic_and_the_verdict():
    loop = Loop(steady((10, 20), 6000, 0), "best", 0, 1000, costs=[0, 0.3]).to_the_end()
    readout = loop.readout()
    assert (readout.verdict, readout.adapting.leader, readout.adapting.harmful) == ("stop", "arm-0", ["arm-1"])
    assert loop.experiment.shares[1] == pytest.approx(0.025)


def test_an_arm_that_grew_while_conversion_rose_is_not_taken_for_a_winner():
    random, rates = np.random.default_rng(0), np.repeat([0.03, 0.09], 20_000)
    chances = np.repeat([[0.9, 0.1], [0.1, 0.9]], 20_000, axis=0)
    arms, bought = (1 * (random.random(40_000) < each) for each in (chances[:, 1], rates))
    assert bought[arms == 1].mean() > 2 * bought[arms == 0].mean()
    loop = Loop(steady((1, 1), 1, 0), "best", 0, 1)
    traffic = Traffic(arms, chances, np.linspace(0, 10, 40_000), {"conversion": 1.0 * bought})
    run = replace(loop.run(), traffic=traffic, elapsed_days=10)
    readout = read(run, loop.experiment)
    (comparison,) = readout.comparisons
    assert comparison.low < 0 < comparison.high < 0.03
    assert (readout.verdict, readout.sample_ratio.status) == ("keep going", "ok")
    assert [period.shares["arm-1"] for period in readout.adapting.periods[::59]] == pytest.approx([0.1, 0.9])

    lost_on_the_way = (arms == 1) & (random.random(40_000) < 0.2)
    faulty = read(replace(run, traffic=traffic[~lost_on_the_way]), loop.experiment)
    assert (faulty.sample_ratio.status, faulty.verdict, faulty.adapting.over_control) == ("alarm", None, None)


def test_visitors_whose_window_is_open_neither_teach_nor_count():
    loop = Loop(restless((10, 30), 2, 1000, 0), "best", 0, 1000, window_hours=36)
    loop.day()
    assert (loop.experiment.learned.visitors, loop.experiment.shares) == (0, (0.5, 0.5))
    assert (loop.readout().verdict, loop.readout().adapting.waiting) == ("not enough data", 1000)
    loop.day()
    assert (loop.experiment.learned.visitors, loop.readout().adapting.waiting) == (500, 1500)


def test_daily_readouts_of_equal_arms_give_no_verdict_and_those_of_a_winner_cover_its_earnings():
    assert np.sum([watch((4, 4, 4), 7, 500, seed) for seed in range(20)], axis=0).max() <= 1
    verdicts, missed, _ = np.sum([watch((4, 4, 12), 7, 500, seed) for seed in range(10)], axis=0)
    assert verdicts >= 6
    assert missed == 0


def test_the_leader_of_equal_arms_is_expected_to_gain_far_less_than_it_seems_to():
    readouts = [Loop(steady((5,) * 6, 3000, seed), "best", seed, 3000).to_the_end().readout() for seed in range(12)]
    seeming = sum(each.difference for one in readouts for each in one.comparisons if each.arm == one.adapting.leader)
    assert 0 <= sum(one.adapting.leader_gain or 0 for one in readouts) < seeming / 2


def test_a_guardrail_stops_only_the_arm_that_harms_it_even_if_the_control_never_does():
    loop = Loop(steady((5, 5, 5), 1500, 0), "best", 0, 1500)
    run = loop.day()
    cancelled = 1.0 * (run.traffic.arms == 2) * (np.random.default_rng(0).random(1500) < 0.1)
    run = replace(run, traffic=replace(run.traffic, outcomes={**run.traffic.outcomes, "cancel": cancelled}))
    learned = learn(run, loop.experiment, START, Guard("cancel", 1))
    assert (list(learned.stopped), learned.shares["arm-2"]) == (["arm-2"], 0)
    assert learn(run, loop.experiment, START, Guard("cancel", -1)).stopped == {}


def planted(wants, visitors=8000):
    """`wants` gives each visitor's arm, under which 30% buy in place of 10%."""
    facts = alike((1, 1, 1), visitors, 0).facts
    arms = facts.select(wants).to_series().to_numpy()
    return World.of_rates(0.1 + 0.2 * (arms[:, None] == np.arange(3)), 0, facts), arms


def is_right(loop, arms):
    policy = Policy.model_validate_json(loop.experiment.learned.policy.model_dump_json())
    chosen = [policy.best_arm(facts) for facts in loop.world.facts[-1000:].to_dicts()]
    return np.mean(np.array(chosen) == np.array(loop.stakes.arms)[arms[-1000:]])


def test_personal_finds_planted_groups_and_says_who_they_are_and_that_it_pays():
    world, arms = planted(
        pl.when(pl.col("device") == "mobile").then(1).when(pl.col("number1") > 0).then(2).otherwise(0), 16_000
    )
    loop = Loop(world, "personal", 0, 2000).to_the_end()
    assert is_right(loop, arms) > 0.9
    assert loop.chances.min() == pytest.approx(floor(3))
    found = loop.readout().adapting.personalising
    reasons = {group.arm: group.reasons for group in found.groups}
    assert reasons["arm-1"][0].startswith("device is mobile")
    assert any("number1 is at least" in reason for reason in reasons["arm-2"])
    assert found.pays
    assert found.gain.low < 0.2 * 2 / 3 < found.gain.high


@pytest.mark.parametrize(
    ("unit", "outer", "middle"),
    [
        (1, "under 3, or at least 4", "3"),
        (10_000, "under 30,000, or at least 40,000", "at least 30,000 and under 40,000"),
    ],
)
def test_a_group_is_described_by_each_of_its_ranges(unit, outer, middle):
    sizes = np.random.default_rng(1).integers(1, 6, 4000)
    rates = 0.1 + 0.3 * np.column_stack([sizes != 3, sizes == 3])
    loop = Loop(World.of_rates(rates, 0, pl.DataFrame({"party": unit * sizes})), "personal", 0, 4000).to_the_end()
    reasons = [group.reasons for group in loop.experiment.learned.groups]
    assert reasons == [[f"party is {outer}"], [f"party is {middle}"]]


def test_personal_finds_a_group_that_only_two_facts_together_show():
    world, arms = planted(((pl.col("number2") > 0) ^ (pl.col("number3") > 0)).cast(pl.Int8))
    assert is_right(Loop(world, "personal", 0, 4000).to_the_end(), arms) > 0.9


def test_personal_follows_when_the_groups_change_their_minds():
    is_early = pl.int_range(pl.len()) < 10_000
    world, arms = planted(((pl.col("device") == "mobile") ^ is_early).cast(pl.Int8), 18_000)
    assert is_right(Loop(world, "personal", 0, 2000).to_the_end(), arms) > 0.9


def test_personal_acts_like_best_where_nobody_differs():
    best, personal = (Loop(alike((6, 6, 9), 8000, 0), way, 0, 2000).to_the_end() for way in ("best", "personal"))
    assert personal.experiment.learned.policy is None
    assert personal.lost == pytest.approx(best.lost)


@pytest.mark.parametrize("coarse", [False, True])
@pytest.mark.parametrize(
    "values",
    [
        [" Gold", "gold", "2.0", "2", None, "n/a"] * 10 + ["rare"],
        [0.0] * 90 + [None, 1e300, *map(float, range(-3, 40))],
    ],
)
def test_a_value_is_served_in_the_bin_in_which_it_was_learned(values, coarse):
    found = binned(pl.Series("fact", values), coarse=coarse)
    assert [found.axis.bin_of(value) for value in values] == found.bins.tolist()
    assert found.axis.bin_of("neither") == found.axis.size - (2 if found.axis.levels else 1)
