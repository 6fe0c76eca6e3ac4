from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm

from penchant_models.errors import NoSignal
from penchant_models.experiments.bounds import always_valid, obrien_fleming, power
from penchant_models.experiments.config import Monitoring, PlanConfig, ProjectionConfig
from penchant_models.experiments.moments import Cell, Moments
from penchant_models.experiments.projection import project
from penchant_models.experiments.readout import Tally, read
from scripts.benchmarks.experiments_simulation import DAYS, PLANNED, SHOPS, Shop, as_planned, crossings, simulate

DAILY = [day / DAYS for day in range(1, DAYS + 1)]
RUNS = 500


def error_of(share, runs=RUNS):
    """Two standard errors of a simulated share."""
    return 2 * np.sqrt(share * (1 - share) / runs)


def tally_of(*days, elapsed=None, visitors=(1000, 1000)):
    """From each day's conversions in the two arms."""
    cells = [
        cell
        for day, conversions in enumerate(days, 1)
        for arm, count in enumerate(conversions)
        for cell in (Cell(None, arm, day, Moments(visitors[arm])), Cell("m", arm, day, Moments(0, count, count, count)))
    ]
    return Tally(["a", "b"], (1, 1), ["m"], cells, len(days) if elapsed is None else elapsed)


def test_bounds_are_lan_and_demets_for_five_looks():
    fifths = [0.2, 0.4, 0.6, 0.8, 1]
    assert obrien_fleming(fifths, fifths, 0.025) == pytest.approx([4.877, 3.357, 2.680, 2.290, 2.031], abs=0.001)


@pytest.mark.parametrize("information", [DAILY, np.cumsum([1] * 19 + [20] * 9)])
def test_bounds_keep_the_error_of_brownian_paths_and_a_fixed_test_does_not(information):
    steps = np.sqrt(np.diff(information, prepend=0))
    z = (np.random.default_rng(0).normal(size=(100_000, DAYS)) * steps).cumsum(axis=1) / np.sqrt(information)
    bounds = obrien_fleming(DAILY, information, 0.025)

    def crossing(limits, drift=0):
        return (abs(z + drift * np.sqrt(np.divide(information, information[-1]))) > limits).any(axis=1).mean()

    assert crossing(norm.isf(0.025)) > 0.25
    assert crossing(bounds) == pytest.approx(0.05, abs=0.002)
    assert crossing(always_valid(np.divide(information, information[-1]), 0.025)) < 0.02
    assert crossing(bounds, 2.8) == pytest.approx(power(bounds, information, 2.8), abs=0.004)


@pytest.mark.parametrize("shop", SHOPS)
def test_at_most_one_false_verdict_in_twenty_with_a_planned_end(shop):
    assert sum(crossings(SHOPS[shop], PLANNED, RUNS).values()) <= 0.05 + error_of(0.05)


@pytest.mark.parametrize("shop", list(SHOPS)[:4])
def test_at_most_one_false_verdict_in_twenty_without_an_end(shop):
    assert sum(crossings(SHOPS[shop], Monitoring(), 200).values()) <= 0.05


@pytest.mark.parametrize("options", [{}, {"method": "always_valid"}, {"weights": (9, 1)}, {"one_sided": True}])
def test_a_test_of_the_planned_size_has_the_planned_power(options):
    found = crossings(*as_planned(PlanConfig(baseline=0.05, mde=0.2, **options)), RUNS)
    assert found["ship"] == pytest.approx(0.8, abs=1.25 * error_of(0.8))


@pytest.mark.parametrize("config", [PLANNED, Monitoring()])
def test_a_readout_replays_exactly_what_each_earlier_day_would_have_shown(config):
    whole = simulate(Shop(lift=0.4, returning=True, tail=3), np.random.default_rng(3))
    (last,) = read(whole, config).comparisons
    assert last.verdict == "ship"
    for day in range(1, DAYS):
        so_far = replace(whole, cells=[cell for cell in whole.cells if cell.day <= day], elapsed_days=day)
        (then,) = read(so_far, config).comparisons
        assert then.looks[day - 1].low == pytest.approx(last.looks[day - 1].low, abs=1e-4)
        assert (then.verdict == "ship") == (day >= last.decided_on_day)


def test_a_verdict_stands_when_the_difference_later_shrinks():
    (found,) = read(tally_of((50, 150), (150, 50), (50, 50)), Monitoring(planned_days=7)).comparisons
    assert (found.verdict, found.decided_on_day, found.difference) == ("ship", 1, 0)


def test_a_planned_test_is_not_judged_on_part_of_a_day_nor_after_its_end():
    days = (50, 50), (50, 50), (50, 400)
    waiting = read(tally_of(*days, elapsed=2.9), Monitoring(planned_days=7))
    assert (waiting.verdict, waiting.day, waiting.visitors) == ("keep going", 2, {"a": 3000, "b": 3000})
    assert read(tally_of(*days), Monitoring(planned_days=2)).verdict == "stop"
    assert read(tally_of(*days, elapsed=2.9), Monitoring()).verdict == "ship"


def test_harm_stops_a_test_in_its_first_hours_unless_less_is_better():
    tally = tally_of((100, 20), elapsed=0.1)
    assert (read(tally, PLANNED).verdict, read(tally, Monitoring(lower_is_better=True)).verdict) == ("stop", "ship")


def test_nothing_yet_is_not_enough_data():
    result = read(tally_of(elapsed=0), PLANNED)
    assert (result.verdict, result.sample_ratio_p, result.comparisons[0].mean) == ("not enough data", None, None)


def test_a_sample_ratio_alarm_withholds_even_a_clear_verdict():
    result = read(tally_of((50, 300), visitors=(1000, 1200)), PLANNED)
    assert (result.verdict, result.winner, result.comparisons[0].verdict) == (None, None, None)


def test_a_projection_is_the_decaying_daily_amount_added_up():
    (found,) = read(tally_of((50, 150)), PLANNED).comparisons
    (scenario,) = project(found, 2000, ProjectionConfig(half_lives_days=[90])).scenarios
    left = 0.5 ** ((np.arange(36_500) + 0.5) / 100 / 90) / 100
    assert scenario.year.value == pytest.approx(0.1 * 2000 * left.sum())
    assert scenario.quarters[1].low == pytest.approx(found.low * 2000 * left[9125:18_250].sum())
    assert sum(month.high for month in scenario.months) == pytest.approx(scenario.year.high)


def test_there_is_no_projection_without_an_interval():
    with pytest.raises(NoSignal):
        project(read(tally_of((1, 1)), PLANNED).comparisons[0], 2000, ProjectionConfig())
