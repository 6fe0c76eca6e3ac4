from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from penchant_models.errors import BadInput
from penchant_models.lifetime import ledger as ledger_module
from penchant_models.lifetime.arrays import sorting_order
from penchant_models.lifetime.behaviour import Behaviour
from penchant_models.lifetime.config import LifetimeConfig
from penchant_models.lifetime.fit import fit, fit_batches, value_customers
from penchant_models.lifetime.histories import Histories, Weights
from penchant_models.lifetime.ledger import Ledger
from penchant_models.lifetime.lines import number_ids


def row_of(fitted, customer):
    return fitted.values.row(by_predicate=pl.col("customer_id") == customer, named=True)


def test_purchases_on_one_day_are_one_purchase_in_the_fit_and_in_the_holdout(with_lines, config, fitted):
    start = fitted.report.holdout.start
    first = start.fromordinal(start.toordinal() - 2)
    repeat = start.fromordinal(start.toordinal() + 3)
    more = fit(
        with_lines(("z", f"{first} 12:00", 10), ("z", f"{repeat} 09:00", 20), ("z", f"{repeat} 23:59", 30)), config()
    )
    row = row_of(more, "z")
    assert (row["frequency"], row["recency_days"], row["repeat_spend"], row["total_spend"]) == (1, 5, 50, 60)
    assert more.report.holdout.actual == fitted.report.holdout.actual + 1
    assert more.report.holdout.actual_revenue == pytest.approx(fitted.report.holdout.actual_revenue + 50)


def test_a_refund_is_no_purchase_and_lowers_spend(with_lines, config):
    orders = [(customer, day, amount) for customer in "abc" for day, amount in [("2026-10-01", 40), ("2026-10-08", 25)]]
    refunds = [("a", "2026-11-01", -90), ("b", "2026-11-01", -13), ("only-refund", "2026-11-01", -7)]
    fitted = fit(with_lines(*orders, *refunds), config())
    a, b, c = (row_of(fitted, customer) for customer in "abc")
    assert [(row["frequency"], row["recency_days"]) for row in (a, b, c)] == [(1, 7)] * 3
    assert [(row["total_spend"], row["repeat_spend"]) for row in (a, b, c)] == [(0, 0), (52, 20), (65, 25)]
    assert 0 < a["clv"] < b["clv"] < c["clv"]
    assert (fitted.report.lines.refunds, fitted.report.refunded, fitted.report.refund_only_customers) == (3, 110, 1)


def test_a_refund_after_the_last_sale_lowers_spend_and_does_not_stretch_the_period(with_lines, config):
    fitted = fit(with_lines(("a", "2026-12-30", 40), ("a", "2027-01-25", -15)), config())
    assert (fitted.report.as_of, row_of(fitted, "a")["total_spend"]) == (date(2026, 12, 31), 25)


def test_a_free_order_makes_a_customer_but_is_no_repeat_and_does_not_lower_spend(with_lines, config):
    free_first = [("a", "2026-10-01", 0), ("a", "2026-10-08", 80)]
    free_later = [("b", "2026-10-01", 80), ("b", "2026-10-08", 0)]
    fitted = fit(with_lines(*free_first, *free_later, ("c", "2026-10-01", 0)), config())
    a, b, c = (row_of(fitted, customer) for customer in "abc")
    assert (a["frequency"], b["frequency"], c["frequency"], c["value_bin"]) == (1, 0, 0, "low")
    assert a["expected_spend"] == b["expected_spend"]


def test_every_line_is_counted_once(log, with_lines, config):
    day = "2026-10-01"
    lines = [(None, day, -5), (" ", day, 5), ("a", None, 5), ("a", day, None), ("a", day, np.nan), ("a", day, 0)]
    report = fit(with_lines(*lines, ("a", "2030-01-01", 5)), config(as_of="2026-12-31")).report
    assert report.lines.model_dump() == {
        "no_customer": 2,
        "no_date": 1,
        "no_amount": 2,
        "after_as_of": 1,
        "zero_amount": 1,
        "refunds": 0,
        "purchases": len(log),
    }


def test_a_return_marked_on_quantity_and_price_is_a_refund():
    lines = pl.DataFrame({"c": "a", "d": date(2026, 1, 1), "q": [3, -1, -1], "p": [10.0, 10.0, -10.0]})
    ledger = Ledger.of(lines, LifetimeConfig(customer="c", date="d", quantity="q", price="p"))
    assert (ledger.net_micros.tolist(), ledger.lines.refunds) == ([10e6], 2)


def test_pandas_ids_and_local_days_are_kept(config):
    times = pd.to_datetime(["2026-01-01 23:30", "2026-01-02 00:30", "2026-01-02 00:30"]).tz_localize("Asia/Tokyo")
    lines = pd.DataFrame({"customer_id": [17850.0, 17850.0, np.nan], "timestamp": times, "amount": 5})
    ledger = Ledger.of(lines, config())
    assert (ledger.ids.to_list(), len(ledger.day), ledger.lines.no_customer) == (["17850"], 2, 1)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("timestamp", "01/02/2026", "'timestamp' must hold dates.*'01/02/2026'"),
        ("amount", "12,50", "'12,50' in 'amount' is not a finite number"),
        ("amount", np.inf, "not a finite number"),
        ("amount", 1e200, "past the limit"),
    ],
)
def test_what_cannot_be_read_is_named_and_never_guessed(config, column, value, message):
    with pytest.raises(BadInput, match=message):
        Ledger.of(
            pl.DataFrame({"customer_id": ["a"], "timestamp": "2026-01-02", "amount": 1.0, column: [value]}), config()
        )


def test_ids_whose_hashes_collide_stay_apart(monkeypatch):
    real = pl.Series.hash
    monkeypatch.setattr(pl.Series, "hash", lambda ids, seed: real(ids, seed) % (2 if seed == 0 else 2**61))
    ids, places = number_ids(pl.Series(list("cabcd")))
    assert (sorted(ids), ids[places].to_list()) == (list("abcd"), list("cabcd"))


LINES = st.lists(st.tuples(st.sampled_from("abcd"), st.integers(-3, 6), st.sampled_from([-0.3, 0, 0.1, 0.2, 7])))


@given(LINES, LINES)
def test_merged_ledgers_give_the_summary_found_by_brute_force(config, left, right):
    def ledger(lines):
        frame = pl.DataFrame(lines, {"customer_id": pl.String, "timestamp": pl.Int32, "amount": float}, orient="row")
        return Ledger.of(frame.cast({"timestamp": pl.Date}), config())

    truth = {}
    for customer in "abcd":
        lines = [(day, amount) for who, day, amount in left + right if who == customer]
        if orders := [day for day, amount in lines if amount >= 0]:
            days = {min(orders)} | {day for day, amount in lines if amount > 0}
            spend = pytest.approx(max(sum(amount for _, amount in lines), 0))
            truth[customer] = (len(days) - 1, max(days) - min(days), 6 - min(days), spend)

    merged = Ledger.merge([ledger(left), ledger(right)])
    found = Histories.of(merged, 6)
    rows = zip(found.frequency, found.recency_days, found.age_days, found.total_spend, strict=True)
    assert dict(zip(merged.ids.gather(found.customer), rows, strict=True)) == truth


def test_shuffled_batches_give_the_same_bytes_as_one_frame(log, config, fitted, monkeypatch):
    monkeypatch.setattr(ledger_module, "_MERGE_FROM_ROWS", 500)
    streamed = fit_batches(log.sample(fraction=1, shuffle=True, seed=0).iter_slices(300), config())
    assert streamed.values.equals(fitted.values)
    assert streamed.report == fitted.report


def test_parts_split_by_customer_give_the_same_fit_and_values(log, config, fitted):
    ledgers = [Ledger.of(part, config()) for _, part in log.group_by(pl.col("customer_id").hash() % 3)]
    parts = [Histories.of(ledger, max(ledger.day.max() for ledger in ledgers)) for ledger in ledgers]
    weights = Weights.merge([Weights.of(part) for part in parts])
    assert weights.patterns.customers.sum() == 2000
    behaviour = Behaviour.fit(weights, "bgnbd")
    values = [
        value_customers(ledger.ids, part, behaviour, config()) for ledger, part in zip(ledgers, parts, strict=True)
    ]
    assert_frame_equal(pl.concat(values), fitted.values.drop("value_bin"), check_row_order=False, rel_tol=1e-7)


@pytest.mark.parametrize("largest", [5, 2**56 - 1, 2**56, 2**63 - 1])
def test_keys_are_sorted_whether_or_not_they_leave_room_for_a_row_number(largest):
    keys = np.append(largest, np.random.default_rng(0).integers(largest, size=100))
    assert keys[sorting_order(keys)].tolist() == sorted(keys.tolist())
