"""Uplift models against planted effects, and the checks that a test was randomised."""

from functools import cache

import numpy as np
import polars as pl
import pytest

from penchant_models import uplift
from penchant_models.audiences.selection import select
from penchant_models.errors import BadInput, NoSignal
from penchant_models.uplift import study as preparing
from penchant_models.uplift.study import prepare, sampled
from tests.trials import PEOPLE, PITCH_EFFECTS, trial


def config(**changes):
    return uplift.UpliftConfig(**{"arm": "arm", "control": "none", "metric": "bought", "segments": 3} | changes)


@cache
def pitch():
    return uplift.fit(trial(8000), config(value=10, cost={"PITCH": 1}))


def chosen_by_stay(rows=6000):
    """Long stays get the pitch four times in five, and buy more anyway. It does nothing, but for business trips."""
    rng, frame = np.random.default_rng(1), trial(rows).drop("arm", "bought")
    is_long, is_business = frame["stay"].to_numpy() >= 8, (frame["purpose"] == "business").to_numpy()
    chance = np.where(is_long, 0.8, 0.2)
    pitched = rng.random(rows) < chance
    bought = rng.random(rows) < 0.1 + 0.4 * is_long + 0.3 * pitched * is_business
    own = np.where(pitched, chance, 1 - chance)
    return frame.with_columns(
        arm=pl.Series(np.where(pitched, "pitch", "none")), bought=bought, own=own, of_pitch=chance
    )


def test_planted_effects_are_found_and_the_best_arm_is_after_costs():
    answers = pitch().predict(PEOPLE)
    assert answers["effect_pitch"].to_list() == pytest.approx(PITCH_EFFECTS, abs=0.06)
    assert answers["best_arm"].to_list() == ["pitch", "none", "none"]
    assert answers["segment"].to_list() == ["won-over", "unmoved", "put-off"]


def test_the_report_promises_what_the_planted_truth_gives():
    earns = {policy.name: policy for policy in pitch().report.policies}
    truths = {"nobody": 2600, "everybody": 2600 + 1050 - 600 - 1000, "model": 2600 + 700, "rule": 2600 + 700}
    for name, truth in truths.items():
        assert earns[name].earns.low < truth < earns[name].earns.high, name
    assert earns["likeliest"].gain.high < 0
    assert earns["model"].treated == pytest.approx(0.35, abs=0.02)
    assert pitch().report.verdict.startswith("Targeting pays: the model earns +")


def test_a_rule_selects_those_who_are_won_over_or_the_reach_that_is_asked_for():
    visitors = trial(2000, seed=5)
    won_over = ((visitors["stay"] >= 8) & (visitors["purpose"] == "leisure")).to_numpy()
    assert (select(pitch().audience().rule, visitors) == won_over).all()
    narrow = select(pitch().audience(0.1).rule, visitors)
    assert (narrow.mean(), won_over[narrow].mean()) == pytest.approx((0.1, 1), abs=0.025)


def test_a_row_is_answered_alone_as_in_a_batch_and_its_reasons_add_up():
    rows = trial(30, seed=3).with_columns(stay=pl.when(pl.col("noise") < 0.5).then("stay"))
    for row, batch in zip(rows.iter_rows(named=True), pitch().explain(rows).iter_rows(named=True), strict=True):
        alone = pitch().scorer.explain(row)
        assert (alone.best_arm, alone.segment) == (batch["best_arm"], batch["segment"])
        assert alone.effects["pitch"] == batch["effect_pitch"]
        assert alone.contributions == [batch[f"shap_pitch_{name}"] for name in pitch().scorer.features]
        assert pitch().scorer.manifest.arms[0].base + sum(alone.contributions) == pytest.approx(batch["effect_pitch"])


def test_a_stranger_gets_the_mean_effect_and_no_segment():
    stranger = pitch().scorer.explain({})
    assert (stranger.segment, stranger.effects["pitch"]) == (None, pytest.approx(0.045, abs=0.04))


def test_three_arms_of_unequal_shares_each_go_to_those_whom_they_suit():
    model = uplift.fit(trial(9000, shares=(0.2, 0.5, 0.3)), config())
    assert model.predict(PEOPLE)["best_arm"].to_list() == ["pitch", "gift", "gift"]
    assert model.report.best_single_arm == "gift"


@pytest.mark.parametrize(
    "arm", [pl.col("arm").shuffle(1), pl.col("arm").replace("pitch", None)], ids=["shuffled", "same"]
)
def test_effects_that_do_not_differ_give_everybody_one_arm(arm):
    rows = trial(6000, shares=(0.4, 0.2, 0.4)).with_columns(arm)
    model = uplift.fit(rows, config())
    assert not model.report.effects_differ
    assert set(model.predict(rows)["best_arm"]) == {model.report.best_single_arm}
    assert model.report.verdict.endswith(f"Give everybody {model.report.best_single_arm}.")
    with pytest.raises(NoSignal, match="No rule earns more"):
        model.audience()


def test_a_few_huge_orders_make_no_segment():
    rows = trial(6000, shares=(0.4, 0.2, 0.4)).filter(pl.col("arm") != "pitch")
    is_huge = (pl.col("arm") == "gift") & (pl.col("noise") > 2.3)
    rows = rows.with_columns(bought=pl.col("bought") * pl.when(is_huge).then(1e5).otherwise(50))
    report = uplift.fit(rows, config()).report
    assert not report.effects_differ
    assert "bought counts up to 150" in " ".join(report.notes)


def test_large_orders_that_are_more_than_a_few_count_in_full():
    rows = trial().with_columns(bought=pl.col("bought") * pl.when(pl.col("noise") > 1.5).then(300).otherwise(10))
    assert prepare(rows, config()).outcomes.sum() == rows["bought"].sum()


def test_customers_who_keep_their_arm_over_many_rows_are_not_taken_for_a_bias():
    rows = pl.concat([trial(600).with_row_index("who")] * 12)
    assert prepare(rows, config(id="who")).schema.names == prepare(trial(600), config()).schema.names
    with pytest.raises(BadInput, match="not given at random"):
        prepare(chosen_by_stay().drop("own", "of_pitch").with_columns(who=pl.int_range(6000) % 9), config(id="who"))


@pytest.mark.parametrize("control", ["", "none"])
def test_empty_cells_may_be_the_control(control):
    rows = trial(shares=(0.4, 0.3, 0.3)).with_columns(pl.col("arm").replace("none", None))
    prepared = prepare(rows, config(control=control))
    assert (prepared.arms, len(prepared.frame)) == (("none", "gift", "pitch"), len(rows))


def test_arms_that_are_numbers_are_named_as_arms_and_risk_is_ranked_from_the_highest():
    rows = trial(2000).with_columns(arm=(pl.col("arm") == "pitch") * 0.1)
    report = uplift.fit(rows, config(control="0.0", value=-1, cost={"0.10": 0.01})).report
    assert report.verdict.endswith("over giving everybody arm 0.")
    most_at_risk = next(policy for policy in report.policies if policy.name == "likeliest")
    assert most_at_risk.gain.low > 0


def test_arms_that_differ_only_in_their_signs_have_segments_of_their_own():
    rows = trial(6000, shares=(0.2, 0.5, 0.3)).with_columns(
        pl.col("arm").replace({"pitch": "10% off", "gift": "$10 off"})
    )
    assert uplift.fit(rows, config()).predict(PEOPLE)["segment"][::2].to_list() == [
        "won-over-by-10-off-2",
        "won-over-by-10-off-1",
    ]


def test_arms_that_the_features_predict_are_refused_unless_their_chances_are_given():
    rows = chosen_by_stay()
    with pytest.raises(BadInput, match=r"not given at random: stay tells them apart.*`probability`"):
        prepare(rows.drop("own", "of_pitch"), config())
    model = uplift.fit(rows.drop("of_pitch"), config(probability="own"))
    assert model.predict(PEOPLE)["effect_pitch"].to_list() == pytest.approx([0, 0, 0.3], abs=0.08)
    either = [
        prepare(rows, config(probability=one, drop=[other]))
        for one, other in [("own", "of_pitch"), ("of_pitch", "own")]
    ]
    assert sorted(either[0].assignment.chances) == pytest.approx(sorted(either[1].assignment.chances))
    with pytest.raises(BadInput, match="do not fit the chances"):
        prepare(rows.with_columns(own=0.3), config(probability="own"))


@pytest.mark.parametrize("name", ["purchase_lead", "sales_channel", "VisitorType", "past_orders"])
def test_a_column_that_chose_the_arm_is_not_left_out_for_a_word_in_its_name(name):
    with pytest.raises(BadInput, match=f"{name} tells them apart"):
        prepare(chosen_by_stay().drop("own", "of_pitch").rename({"stay": name}), config())


def test_arms_that_only_two_columns_together_predict_are_refused():
    pitched = (pl.col("stay") >= 8) ^ (pl.col("noise") > 0)
    with pytest.raises(BadInput, match="a combination of the columns"):
        prepare(trial().with_columns(arm=pl.when(pitched).then(pl.lit("pitch")).otherwise(pl.lit("none"))), config())


def test_columns_that_came_after_the_arm_are_left_out_by_name():
    is_pitched = pl.col("arm") == "pitch"
    rows = trial().with_columns(
        clicked=is_pitched & (pl.col("noise") > 0),
        banner=pl.when(is_pitched).then(pl.col("stay") % 3),
        total=pl.col("bought") * pl.col("stay"),
        coupon=pl.col("bought") & (pl.col("noise").abs() < 0.1),
        past_orders=pl.col("stay") % 4,
    )
    assert set(prepare(rows, config()).left_out) == {"clicked", "banner", "total", "coupon"}


@pytest.mark.parametrize(
    ("rows", "changes", "error", "words"),
    [
        (trial(), {"control": "holdout"}, BadInput, "no arm 'holdout'. The arms are: none, pitch"),
        (trial(), {"cost": {"gift": 1}}, BadInput, "no arm 'gift'"),
        (trial(), {"arm": "noise"}, BadInput, "2 to 10 arms"),
        (trial(), {"metric": "purpose"}, BadInput, "is not a number"),
        (trial(150), {}, NoSignal, "each needs 100"),
        (trial().with_columns(bought=False), {}, NoSignal, "is 0 in all but 0 rows"),
    ],
)
def test_mistakes_are_named(rows, changes, error, words):
    with pytest.raises(error, match=words):
        prepare(rows, config(**changes))


def test_a_large_test_is_sampled_evenly_as_it_is_read(monkeypatch):
    monkeypatch.setattr(preparing, "MAX_ROWS", 1000)
    notes = []
    kept = sampled(pl.DataFrame({"row": range(20_000)}).iter_slices(700), 0, notes)["row"]
    assert (kept.n_unique(), notes) == (1000, ["Learned from an even sample of 1,000 of the 20,000 rows."])
    assert kept.mean() == pytest.approx(10_000, abs=500)


def test_a_stray_word_among_a_frames_numbers_is_missing():
    rows = trial().with_columns(stay=pl.when(pl.int_range(pl.len()) % 40 > 0).then("stay").otherwise(pl.lit("unknown")))
    assert prepare(rows, config()).schema.inputs()["stay"] == "number"
