import numpy as np
import polars as pl
import pytest

from penchant_models.audiences.bins import round_cuts
from penchant_models.audiences.config import SearchConfig
from penchant_models.audiences.labelled import Labelled
from penchant_models.audiences.rule import Rule
from penchant_models.audiences.search import find
from penchant_models.audiences.selection import select
from penchant_models.errors import BadInput, NoSignal

stay, fare, channel, route, member = map(pl.col, ["stay", "fare", "channel", "route", "member"])
SMOOTH = 0.05 + stay / 100 + fare.clip(0, 500) / 2000 + member * 0.1


def either(test):
    return pl.when(test).then(0.6).otherwise(0.1)


@pytest.mark.parametrize(
    ("planted", "words"),
    [
        ((stay >= 30) & (channel == "Web"), "stay is at least 30 and channel is Web"),
        (member & (fare < 150) & (channel != "App"), "member is yes and fare is under 150 and channel is not App"),
        ((stay < 5) | (route == "R7"), "stay is under 5; or route is R7"),
        (stay.is_between(10, 14), "stay is 10 to 14"),
    ],
)
def test_a_planted_rule_is_found_with_nothing_added(visitors, labelled, planted, words):
    reach = visitors.select(planted).to_series().mean()
    assert find(labelled(visitors, either(planted)), SearchConfig(reach=reach)).description == words


def test_an_interaction_that_no_single_condition_shows_is_found(visitors, labelled):
    planted = (stay >= 21) ^ (fare >= 150)
    found = find(labelled(visitors, either(planted)), SearchConfig(reach=0.5))
    assert (select(found.rule, visitors) == visitors.select(planted).to_series().to_numpy()).mean() > 0.99


@pytest.mark.parametrize("reach", [0.02, 0.1, 0.35, 0.7])
def test_the_reach_is_met_by_a_rule_within_limits_and_with_nothing_redundant(visitors, labelled, reach):
    found = find(labelled(visitors, SMOOTH), SearchConfig(reach=reach))
    assert found.reach == pytest.approx(reach, abs=0.015)
    clauses = [clause.all for clause in found.rule.any]
    assert len(clauses) <= 3
    selected = select(found.rule, visitors)
    for clause in clauses:
        assert len(clause) <= 3
        others = [other for other in clauses if other != clause]
        for condition in clause:
            rest = [test for test in clause if test != condition]
            if shorter := [*others, *([rest] if rest else [])]:
                assert (select(Rule.of(*shorter), visitors) != selected).any()


def test_levels_share_one_list_of_at_most_eight(visitors, labelled):
    def lists(count):
        wanted = [f"R{number}" for number in range(count)]
        found = find(labelled(visitors, either(route.is_in(wanted))), SearchConfig(reach=count / 40))
        assert sorted(level for test in found.rule.conditions for level in test.listed) == sorted(wanted)
        return [len(test.listed) for test in found.rule.conditions]

    assert lists(6) == [6]
    assert len(sizes := lists(12)) == 2
    assert max(sizes) <= 8


def test_spellings_of_a_level_are_one_and_rare_levels_are_never_listed(visitors, labelled):
    row = pl.int_range(pl.len())
    spelled = pl.when(row % 5 == 0).then(channel.str.to_uppercase() + " ").otherwise(channel)
    frame = visitors.with_columns(channel=pl.when(row < 10).then(pl.lit("Kiosk")).otherwise(spelled))
    chance = either(channel.is_in(["Web", "WEB ", "Kiosk"]))
    found = find(labelled(frame, chance), SearchConfig(reach=0.335))
    assert found.description in ("channel is Web", "channel is none of Store, App")


def test_missing_values_are_counted_out_of_the_reach(visitors, labelled):
    frame = visitors.with_columns(stay=pl.when(member).then(None).otherwise(stay))
    found = find(labelled(frame, 0.6 - stay.fill_null(0) / 80), SearchConfig(reach=0.2, without=["member"]))
    assert found.reach == pytest.approx(0.2, abs=0.015)


def test_the_reach_is_a_share_of_the_weight(visitors, labelled):
    weights = visitors.select(pl.when(stay > 30).then(5.0).otherwise(1.0)).to_series()
    found = find(labelled(visitors, 0.05 + stay / 50, weights), SearchConfig(reach=0.25))
    assert found.description == "stay is at least 37"


def test_the_search_never_sees_the_rows_that_measure_it(visitors, labelled):
    data = labelled(visitors, SMOOTH)
    held_out = data.held_out
    changed = Labelled(
        visitors.with_columns(fare=pl.when(pl.Series(held_out)).then(fare * 1.3).otherwise(fare)),
        np.where(held_out, data.scores > 0.4, data.outcome),
        held_out,
        np.where(held_out, 2.0, 1.0),
        np.where(held_out, 0.5, data.scores),
    )
    first, second = find(data, SearchConfig()), find(changed, SearchConfig())
    assert first.rule == second.rule
    assert first.rate != second.rate


def test_scores_that_only_fit_noise_give_no_audience(visitors, labelled):
    data = labelled(visitors, pl.repeat(0.1, pl.len()))
    memorised = Labelled(visitors, data.outcome, data.held_out, scores=data.outcome & ~data.held_out)
    with pytest.raises(NoSignal, match="95% interval"):
        find(memorised, SearchConfig())
    with pytest.raises(NoSignal, match="same score"):
        find(data, SearchConfig())


def test_features_can_be_kept_out(visitors, labelled):
    data = labelled(visitors, SMOOTH)
    assert "stay" in find(data, SearchConfig()).rule.features
    assert "stay" not in find(data, SearchConfig(without=[" STAY"])).rule.features
    with pytest.raises(BadInput, match=r"no feature 'sty'.*stay, fare"):
        find(data, SearchConfig(without=["sty"]))
    with pytest.raises(BadInput, match="Every feature"):
        find(data, SearchConfig(without=visitors.columns))


def test_the_rule_can_be_kept_shorter(visitors, labelled):
    assert len(find(labelled(visitors, SMOOTH), SearchConfig(max_clauses=1, max_conditions=1)).rule.conditions) == 1


@pytest.mark.parametrize(
    "when", [2015 + stay // 14, (2015 + stay // 14).cast(str), 20240100 + stay, 1_700_000_000 + stay * 86_400]
)
def test_no_condition_is_on_calendar_time(visitors, labelled, when):
    chance = visitors.select(SMOOTH).to_series()
    found = find(labelled(visitors.with_columns(when=when).drop("stay"), chance), SearchConfig())
    assert "when" not in found.rule.features
    assert "when was left out" in found.notes[0]


def test_a_year_of_birth_does_carry_forward(visitors, labelled):
    frame = visitors.with_columns(born=1965 + stay).drop("stay")
    assert find(labelled(frame, either(pl.col("born") >= 2002)), SearchConfig()).rule.features == ("born",)


def test_a_reach_that_no_rule_can_meet_is_said_to_be_missed(visitors, labelled):
    found = find(labelled(visitors.select("member"), either(member)), SearchConfig(reach=0.1))
    assert found.description == "member is yes"
    assert "not 10.0%" in found.notes[0]


def test_features_that_tell_nobody_apart_give_no_audience(visitors, labelled):
    flat = visitors.select(same=stay * 0, empty=pl.lit(None, pl.Float64), unsaid=pl.lit(None, pl.String))
    with pytest.raises(NoSignal, match="tells visitors apart"):
        find(labelled(flat, visitors.select(SMOOTH).to_series()), SearchConfig())


@pytest.mark.parametrize(
    ("values", "cuts"),
    [([1, 2, 3], [2, 3]), ([6, 17, 144, 152], [10, 100, 150]), ([-7.3, -0.21, 0.29, 0.3], [-5, 0, 0.3]), ([4], [])],
)
def test_thresholds_are_the_roundest_numbers_that_make_the_same_cut(values, cuts):
    assert round_cuts(np.array(values, float)) == cuts


def test_a_block_of_sure_buyers_is_cut_down_or_topped_up_to_the_reach(visitors, labelled):
    data = labelled(
        visitors, pl.when(stay > 35).then(0.99).when(member).then(0.3 + fare.clip(0, 400) / 2000).otherwise(0.05)
    )
    for reach in (0.02, 0.2):
        found = find(data, SearchConfig(reach=reach))
        assert found.reach == pytest.approx(reach, abs=0.015)
        assert found.lift_kept > 0.9


def test_the_features_that_matter_are_found_among_a_hundred(visitors, labelled):
    noise = pl.DataFrame(np.random.default_rng(2).random((len(visitors), 95)))
    planted = ((stay >= 30) & (channel == "Web")) | (route == "R7")
    found = find(labelled(noise.hstack(visitors), either(planted)), SearchConfig(reach=0.114))
    assert found.description == "stay is at least 30 and channel is Web; or route is R7"
