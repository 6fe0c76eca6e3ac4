"""Outcomes, columns left out, and the split."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from pydantic import ValidationError

from penchant_models.errors import BadInput, NoSignal
from penchant_models.propensity.config import PropensityConfig
from penchant_models.propensity.dataset import prepare
from tests.models.propensity.visits import simulate

BOUGHT, ROW = pl.col("bought"), pl.int_range(pl.len())
DAY = pl.lit(date(2026, 1, 1)) + pl.duration(days=ROW // 10)
FEATURES = ("stay", "lead", "channel", "member")


def prepared(data, test=None, **settings):
    return prepare(data, PropensityConfig(target="bought", **settings), test)


def either(buyers, others):
    return pl.when(BOUGHT).then(buyers).otherwise(others)


@pytest.mark.parametrize(
    ("target", "positive"),
    [
        (either(pl.lit(" Yes"), pl.lit("no")), None),
        (either(ROW % 3 + 1, 0), None),
        (either(19.99, -5.0), None),
        (either(19.99, None), None),
        (either(pl.lit("Booked"), pl.lit("left")), "booked "),
        (either(pl.lit("Booked"), None), "booked"),
        (either(2, 1), "2"),
        (~BOUGHT, "no"),
    ],
)
def test_outcome_may_be_a_flag_a_count_an_amount_or_a_named_value(visits, target, positive):
    examples = prepared(visits.with_columns(bought=target).with_row_index("row"), positive=positive).examples
    assert examples.bought.tolist() == visits["bought"].gather(examples.frame["row"]).to_list()


def test_rows_without_outcome_or_weight_are_skipped_and_counted(visits):
    data = visits.with_columns(bought=pl.when(ROW >= 7).then(BOUGHT), w=(ROW < 2995).cast(pl.Int8))
    examples = prepared(data, weight="w").examples
    assert len(examples.frame) == 3000 - 12
    assert examples.notes == ("Skipped 7 rows with no bought.", "Skipped 5 rows with no w.")


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        ({"bought": pl.col("channel")}, {}, "neither yes/no nor a number.*`positive"),
        ({"bought": pl.col("channel")}, {"positive": "kiosk"}, "No row has the value 'kiosk'"),
        ({"bought": either(2, 1)}, {}, "Every row counts as a purchase"),
        ({"bought": 0}, {}, "No row counts as a purchase"),
        ({"bought": None}, {}, "holds no values"),
        ({"w": -1}, {"weight": "w"}, "cannot be negative"),
        ({"bought": 3, "n": 2}, {"trials": "n"}, "9,000 out of 6,000"),
        ({"STAY ": 1}, {}, "Two columns"),
        ({}, {"rename": {"lead": "Stay"}}, "Two columns"),
        ({}, {"drop": ["nights"]}, "no column 'nights'"),
        ({}, {"sensitive": ["member"], "keep": ["member"]}, "no feature can be made"),
        ({}, {"days": {"gap": "channel,lead"}}, "is not a date"),
        ({"when": date(2026, 1, 1)}, {"time": "when"}, "fewer than three"),
    ],
)
def test_bad_input_is_refused_with_its_cause(visits, change, settings, message):
    with pytest.raises(BadInput, match=message):
        prepared(visits.with_columns(**change), **settings)


@pytest.mark.parametrize("settings", [{"days": {"nights": "out"}}, {"rename": {"stay": " "}}, {"depth": 7}])
def test_malformed_settings_are_refused(settings):
    with pytest.raises(ValidationError):
        PropensityConfig(target="bought", **settings)


def test_too_little_data_says_so(visits):
    with pytest.raises(NoSignal, match=r"10 of the 40 rows bought.*about 60 buyers.*at this rate is 240 rows"):
        prepared(visits[:40].with_columns(bought=ROW < 10))
    with pytest.raises(NoSignal, match="0 of the 750 rows that would measure the model bought"):
        prepared(visits.with_columns(bought=BOUGHT & (ROW < 2200), day=DAY), time="day")
    with pytest.raises(NoSignal, match=r"No column is left.*copy: gives the outcome away"):
        prepared(visits.select("bought", copy="bought"))


@pytest.mark.parametrize(
    ("name", "column", "reason"),
    [
        ("status", either(pl.lit("paid"), pl.lit("left")), "AUC 1.00"),
        ("fee", either(20.0, 0.0) + pl.col("lead") / 10, "alone it predicts"),
        ("seat", pl.when(BOUGHT & (ROW % 20 < 11)).then(pl.col("lead")), "only buyers have a value in it"),
        ("paid", pl.when(BOUGHT & (ROW % 4 == 0)).then("lead").otherwise(0), "only buyers have a value other than 0"),
        ("page", pl.when(BOUGHT & (ROW % 9 == 0)).then(pl.lit("thanks")).otherwise("channel"), "the value 'thanks'"),
        ("exit", pl.when(~BOUGHT | (ROW % 3 > 0)).then("channel"), "only buyers have it empty"),
        ("n", ROW, "an id"),
        ("n", (ROW * 7919) % 3001, "an id"),
        ("n", ROW * 7919 % 3001 * 1000 + 10**7, "an id"),
        ("locator", pl.format("X{}", ROW), "an id"),
        ("bookingId", ROW // 3, "an id"),
        ("customer_id", ROW % 50, "an id"),
        ("booked", DAY, "a raw date"),
        ("booked", DAY.cast(pl.Date).cast(pl.Int64) + 25_569.5, "a raw date"),
        ("birth date", DAY.cast(pl.Date).cast(pl.Int64) + 5_000, "a raw date"),
        ("booked", DAY.cast(pl.String), "a raw date"),
        ("booking_date", DAY.dt.strftime("%Y%m%d").cast(pl.Int64), "a raw date"),
        ("booked", DAY.dt.strftime("1/%m/%Y"), "a raw date"),
        ("site", pl.lit("uk"), "the same in every row"),
        ("blank", pl.lit(None), "empty"),
    ],
)
def test_leaks_ids_and_dates_are_left_out_and_named(visits, name, column, reason):
    dataset = prepared(visits.with_columns(column.alias(name)))
    assert dataset.schema.names == FEATURES
    assert reason in dataset.left_out[name]


def test_two_columns_whose_difference_is_the_purchase_are_left_out_unless_kept(visits):
    fare = np.random.default_rng(0).lognormal(5, 0.7, 3000).round()
    data = visits.with_columns(fare=fare, tax=fare // 5).with_columns(total=pl.col("fare") + either(20, 0))
    left_out = prepared(data).left_out
    assert list(left_out) == ["fare", "total"]
    assert "its difference from fare predicts the outcome with AUC 1.00" in left_out["total"]
    assert prepared(data, keep=["fare"]).schema.names == (*FEATURES, "fare", "tax")


def test_keep_overrides(visits):
    dataset = prepared(visits.with_columns(copy=BOUGHT, n=ROW, day=DAY), keep=["copy", "n", "day"])
    assert dataset.schema.names == (*FEATURES, "copy", "n", "day")
    assert list(dataset.questions) == ["copy"]


def test_honest_columns_stay_and_a_strong_one_is_asked_about(visits):
    rng = np.random.default_rng(0)
    data = visits.with_columns(
        strong=BOUGHT * 1.6 + rng.normal(size=3000),
        cents=rng.lognormal(12, 1, 3000).astype(int),
        town=pl.Series(rng.zipf(1.3, 3000)).cast(pl.String) + "ville",
        store_id=ROW % 12,
        zone=ROW % 7,
    )
    dataset = prepared(data, categorical=["zone"])
    assert dataset.left_out == {}
    assert list(dataset.questions) == ["strong"]
    assert [feature.kind for feature in dataset.schema.features[-2:]] == ["category", "category"]


def test_a_value_that_almost_only_buyers_or_no_buyers_have_is_asked_about(visits):
    data = visits.with_columns(seat=either(ROW % 2 == 0, ROW % 150 == 0), left=either(False, ROW % 4 == 0))
    assert prepared(data).questions == {
        "seat": "almost only buyers have a value other than 0",
        "left": "no buyer has a value other than 0",
    }


@pytest.mark.parametrize("settings", [{}, {"id": "who"}, {"time": "day"}])
def test_a_sorted_file_gives_the_rows_and_the_split_of_a_shuffled_one(visits, settings):
    data = visits.with_columns(who=pl.format("c{}", ROW % 400), day=DAY)
    one, other = prepared(data, **settings), prepared(data.sort("bought", "stay"), **settings)
    assert one.values.equals(other.values)
    assert (one.rows.bought == other.rows.bought).all()
    assert (one.split.parts == other.split.parts).all()
    assert one.held_out.sum() == pytest.approx(750, abs=150 if "id" in settings else 75)
    assert one.rows.bought[one.held_out].mean() == pytest.approx(visits["bought"].mean(), abs=0.05)


def test_a_held_out_row_stays_held_out_when_the_file_grows_or_a_column_is_dropped(visits):
    def held_out(data, **settings):
        dataset = prepared(data.with_row_index("row"), **settings)
        return {row for row in dataset.examples.frame["row"].filter(dataset.held_out) if row < 3000}

    assert held_out(pl.concat([visits, simulate(seed=1)]), drop=["member"]) == held_out(visits)


def sides(dataset, *by):
    rows = dataset.examples.frame.with_columns(part=dataset.split.parts)
    return rows.group_by(*by).agg(pl.col("part").n_unique())["part"]


@pytest.mark.parametrize("copied", [500, 3000])
def test_twins_stay_on_one_side_even_with_row_ids(visits, copied):
    data = pl.concat([visits, visits[:copied]]).with_row_index("row")
    assert sides(prepared(data), *FEATURES).max() == 1


def test_twins_in_a_narrow_table_are_different_people(visits):
    data = visits.drop("lead", "stay")
    assert sides(prepared(data), "channel", "member").min() == 3


def test_a_customers_rows_stay_on_one_side(visits):
    data = visits.with_columns(who=pl.format("c{}", ROW % 400))
    assert sides(prepared(data, id="who"), "who").max() == 1


def test_time_holds_out_the_latest_rows(visits):
    data = visits.with_columns(day=DAY).sample(fraction=1, shuffle=True, seed=0)
    dataset = prepared(data, time="day")
    data, held_out = dataset.examples.frame, dataset.held_out
    assert data.filter(~held_out)["day"].max() + timedelta(days=1) == data.filter(held_out)["day"].min()
    assert held_out.mean() == pytest.approx(0.25, abs=0.01)


def test_time_with_id_learns_nothing_from_the_future(visits):
    data = visits.with_columns(day=DAY, who=(ROW + ROW * 7919 % 200) // 4)
    dataset = prepared(data, time="day", id="who")
    data = dataset.examples.frame
    last_days = data.filter(dataset.held_out).group_by("who").agg(pl.col("day").max())["day"]
    assert sides(dataset, "who").max() == 1
    assert data.filter(~dataset.held_out)["day"].max() < last_days.min()


def test_test_data_is_all_that_is_held_out(visits):
    dataset = prepared(visits, simulate(500, seed=1).rename({"stay": "Stay"}))
    assert dataset.held_out.tolist() == [False] * 3000 + [True] * 500
    assert dataset.values["stay"].null_count() == 0
    with pytest.raises(BadInput, match="100% of the test rows are also training rows"):
        prepared(visits, visits[:500])


@pytest.mark.parametrize("scale", [1, 10_000])
def test_totals_stand_for_their_visits(visits, scale):
    totals = visits.group_by("channel", "member").agg(BOUGHT.sum() * scale, n=pl.len() * scale)
    examples = prepared(totals, trials="n").examples
    assert examples.weights.sum() == pytest.approx(3000 * scale)
    assert examples.weights[examples.bought].sum() == pytest.approx(visits["bought"].sum() * scale)
    assert len(examples.frame) <= 301_000


def test_each_of_many_totals_stays_on_one_side_and_extra_orders_are_capped():
    totals = pl.DataFrame({"day": np.arange(600) // 2 / 7, "channel": ["app", "web"] * 300, "n": 20})
    dataset = prepared(totals.with_columns(bought=pl.when(ROW == 0).then(25).otherwise(ROW % 7)), trials="n")
    assert sides(dataset, "day", "channel").max() == 1
    assert len(dataset.examples.frame) == 600 * 20
    assert "capped at n, which it exceeds in 1 of" in dataset.examples.notes[-1]


@pytest.mark.parametrize(
    ("ages", "kind"),
    [
        ([*range(18, 50), "unknown"], "number"),
        ([*map(str, range(18, 50)), *["unknown"] * 10], "number"),
        ([*map(str, range(18, 50)), "-"], "number"),
        ([*map(str, range(18, 50))], "category"),
        ([*map(str, range(1, 4)), "4+"], "category"),
        ([*(f"0{code}" for code in range(100, 132)), "unknown"], "category"),
    ],
)
def test_stray_words_among_a_frames_numbers_are_missing_as_in_a_file(visits, ages, kind):
    data = visits.to_pandas().assign(age=(ages * 1000)[:3000])
    dataset = prepared(data, data.tail(300).assign(stay=lambda rows: rows["stay"] + 0.123))
    assert dataset.schema.inputs()["age"] == kind
    assert any("age is read as numbers" in note for note in dataset.examples.notes) == (kind == "number")
    assert prepared(data, categorical=["age"]).schema.inputs()["age"] == "category"
