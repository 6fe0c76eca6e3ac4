import numpy as np
import polars as pl
import pytest

from penchant_models.drift.measure import Settled, measure
from penchant_models.propensity.config import PropensityConfig
from penchant_models.propensity.fit import fit


def visits(rows, seed):
    random = np.random.default_rng(seed)
    stay, route = random.lognormal(2, 0.6, rows), random.zipf(1.4, rows).clip(max=200)
    bag = random.random(rows) < 0.05 + 0.3 * (stay > 10) + 0.25 * (route == 1)
    return pl.DataFrame({"stay": stay, "route": [f"r{n}" for n in route], "luck": random.random(rows), "bag": bag})


@pytest.fixture(scope="module")
def model():
    return fit(visits(6000, 0), PropensityConfig(target="bag", depth=2, segments=3))


def drift(model, rows, **options):
    return measure(
        model.scorer, model.report, rows, Settled(rows, rows["bag"].to_numpy(), np.ones(len(rows))), **options
    )


def feature(report, name):
    return next(found for found in report.features if found.name == name)


def test_unchanged_visitors_raise_no_alarm_however_few_or_many(model):
    alarms = [
        drift(model, visits(rows, seed)).alarms for seed, rows in enumerate([200] * 60 + [1000] * 20 + [50_000], 1)
    ]
    assert not any(alarms)
    assert "200 are needed" in drift(model, visits(199, 1)).notes[0]


def test_the_index_is_the_textbook_one(model):
    shift = feature(drift(model, visits(20_000, 1).with_columns(pl.col("stay") * 1.35)), "stay")
    assert shift.psi == pytest.approx((np.log(1.35) / 0.6) ** 2, rel=0.15)  # that of two normals, d²
    assert shift.drifted


def test_a_shift_shows_in_scores_and_segments_but_an_idle_feature_raises_no_alarm(model):
    rows = visits(2000, 1)
    longer = drift(model, rows.with_columns(pl.col("stay") * 2))
    assert (longer.scores.drifted, longer.segments.drifted) == (True, True)
    idle = drift(model, rows.with_columns(pl.col("luck") / 2))
    assert (feature(idle, "luck").drifted, idle.alarms) == (True, ())


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_noise_that_deep_trees_picked_up_raises_no_alarm(seed):
    model = fit(visits(6000, seed), PropensityConfig(target="bag", depth=4, segments=2))
    report = drift(model, visits(5000, 9).with_columns(pl.col("luck") / 2))
    assert [found.name for found in report.features if not found.relied_on] == ["luck"]
    assert report.alarms == ()


def test_missing_unknown_and_unsent_values_are_told_apart(model):
    rows, number = visits(2000, 1), pl.int_range(pl.len()) % 10
    usual = feature(drift(model, rows), "route")
    assert usual.unknown.live == pytest.approx(usual.unknown.training, abs=0.03)
    route = pl.when(number < 2).then(None).when(number < 7).then(pl.lit("new")).otherwise(pl.lit("R1 "))
    changed = feature(drift(model, rows.with_columns(route=route)), "route")
    assert (changed.missing.live, changed.unknown.live, changed.never_sent) == (0.2, 0.5, False)
    unsent = rows.with_columns(stay=None)
    assert drift(model, unsent).alarms[0].startswith("Pages never send stay")
    assert "100% of sessions are now (missing)" in drift(model, unsent, sent_later=["stay"]).alarms[0]


def test_other_buyers_are_noticed_although_the_overall_rate_is_the_same(model):
    report = drift(model, visits(5000, 1).with_columns(pl.col("bag").shuffle(0)))
    everyone, *segments = report.conversion
    assert not everyone.drifted
    assert any(segment.drifted for segment in segments)


def test_a_shift_near_the_limit_keeps_an_episode_going_but_starts_none(model):
    rows = visits(20_000, 1).with_columns(pl.col("stay") * 1.18)
    assert [feature(drift(model, rows, ongoing=ongoing), "stay").drifted for ongoing in (False, True)] == [False, True]


def test_the_sessions_in_no_segment_have_a_row_so_that_the_rows_add_up_to_everyone(model):
    rows = visits(3000, 1)
    assert drift(model, rows).unsegmented is None
    unsaid = pl.col("bag") & (pl.col("luck") < 0.8)
    report = drift(model, rows.with_columns(pl.when(~unsaid).then(pl.col("stay", "route"))))
    everyone, *parts = [*report.conversion, report.unsegmented]
    assert report.unsegmented.sessions == rows.filter(unsaid).height
    assert sum(part.sessions * part.live.value for part in parts) == pytest.approx(everyone.live.value * len(rows))

    name = report.conversion[1].segment
    titled = report.titled({name: "Guests"})
    assert titled.conversion[1].segment == "Guests"
    assert "Guests" in [share.label for share in titled.segments.shares]
