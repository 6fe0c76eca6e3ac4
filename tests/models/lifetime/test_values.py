from datetime import date

import numpy as np
import polars as pl
import pytest
from pydantic import ValidationError

from penchant_models.errors import BadInput, NoSignal
from penchant_models.lifetime.behaviour import MODELS
from penchant_models.lifetime.bins import Cutoffs
from penchant_models.lifetime.fit import fit
from penchant_models.lifetime.histories import Spends
from penchant_models.lifetime.report import LifetimeReport
from penchant_models.lifetime.simulate import Population, simulate_purchases
from penchant_models.lifetime.spend import SpendModel


def test_bins_hold_the_top_tenth_the_next_four_tenths_and_the_rest(log, config, fitted):
    assert fitted.report.bins == {"high": 200, "medium": 800, "low": 1000}
    assert fitted.values.sort("clv", descending=True)["value_bin"].is_sorted()
    assert fit(log, config(high_share=0.07, medium_share=0.93)).report.bins == {"high": 140, "medium": 1860, "low": 0}


def test_equal_values_share_a_bin_and_do_not_flood_high(config):
    values = np.array([9.0] * 3 + [5.0] * 90 + [1.0] * 7)
    assert Cutoffs.of(values, config()).assign(values).tolist() == [0] * 3 + [2] * 97


def test_a_one_time_buyer_with_a_large_order_is_valued_by_it(with_lines, config):
    values = fit(with_lines(("big", "2026-12-20", 3000), ("a-small", "2026-12-20", 3)), config()).values
    small, big = values.sort("customer_id").head(2).iter_rows(named=True)
    assert 1500 < big["expected_spend"] < 3000
    assert (big["value_bin"], big["expected_purchases"]) == ("high", small["expected_purchases"])


def test_spend_too_skewed_to_have_a_mean_gives_positive_finite_values(config):
    values = fit(simulate_purchases(1500, Population(spending=(0.4, 0.5, 2.0))), config()).values
    assert (values["expected_spend"] > 0).all()
    assert values["clv"].is_between(0, np.inf, closed="left").all()


def test_a_single_price_is_everyones_expected_spend(log, config):
    daily = log.unique(["customer_id", pl.col("timestamp").dt.date()]).with_columns(amount=9.99)
    assert fit(daily, config()).values["expected_spend"].to_numpy() == pytest.approx(9.99, rel=1e-4)


@pytest.mark.parametrize("scatter", [0, 1e-4, 1e-2])
def test_spends_that_are_much_alike_give_their_level_in_any_shop(scatter):
    random = np.random.default_rng(0)
    for _ in range(20):
        frequency, price = np.arange(1, random.integers(4, 40)).repeat(5), np.exp(random.uniform(0, 8))
        customers = np.ceil(random.integers(20, 5000) * 0.7**frequency)
        model = SpendModel.fit(Spends(frequency, np.log(price) + random.normal(0, scatter, len(frequency)), customers))
        assert model.expected(np.array([1]), np.array([price])) == pytest.approx(price, rel=1e-5 + scatter / 2)


def test_the_currency_does_not_matter(log, config, fitted):
    values = fit(log.with_columns(pl.col("amount") * 16_000), config()).values
    assert values["clv"].to_numpy() == pytest.approx(fitted.values["clv"].to_numpy() * 16_000, rel=1e-3)


def test_twenty_customers_of_whom_two_repeat_are_too_little_data(config):
    lines = [(str(n), date(2026, 1, n + 1), 10.0) for n in range(20)] + [(n, date(2026, 2, 1), 12.0) for n in "01"]
    with pytest.raises(NoSignal, match="too little data: 2 of 20"):
        fit(pl.DataFrame(lines, ["customer_id", "timestamp", "amount"], orient="row"), config())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("days", [[0, 1], [0, 400], range(0, 200, 7), range(60), [0, 1, 2, 3, 500]], ids=str)
def test_identical_customers_give_finite_values(config, model, days):
    lines = [(str(customer), day + 20_000, 5.0) for customer in range(12) for day in days]
    log = pl.DataFrame(lines, ["customer_id", "timestamp", "amount"], orient="row").cast({"timestamp": pl.Date})
    fitted = fit(log, config(model=model))
    assert fitted.values["expected_purchases"].is_between(0, 400).all()
    assert fitted.report.bins["low"] == 12


def test_value_is_purchases_times_spend_times_margin_discounted_day_by_day(log, config, fitted):
    values = fitted.values
    assert values["clv"].to_numpy() == pytest.approx(
        (values["expected_purchases"] * values["expected_spend"]).to_numpy()
    )
    days = np.linspace(0, 365, 27).round().astype(int)
    totals = [0] + [fit(log, config(horizon_days=day, holdout=False)).report.total_value for day in days[1:]]
    worth = (np.diff(totals) / 1.2 ** ((days[1:] + days[:-1]) / 2 / 365)).sum()
    assert fit(log, config(margin=0.3, discount_rate=0.2)).report.total_value == pytest.approx(0.3 * worth, rel=2e-4)


def test_the_report_names_no_customer_and_its_aggregates_add_up(fitted):
    report = fitted.report
    assert "customer-" not in report.model_dump_json()
    assert LifetimeReport.model_validate_json(report.model_dump_json()) == report
    for name, customers in report.bins.items():
        assert sum(cell.customers for cell in report.cells if cell.bin == name) == customers
    high = fitted.values.filter(value_bin="high")["clv"].sum()
    assert (report.bin_summaries[0].total_value, report.concentration[10]) == pytest.approx(
        (high, high / report.total_value)
    )


@pytest.mark.parametrize(
    ("day", "message"), [("2029-12-01", "`as_of=2026-12-31`"), ("1900-01-01", "past the limit of 50 years")]
)
def test_a_stray_date_is_refused_by_name(with_lines, config, day, message):
    with pytest.raises(BadInput, match=f"{day}.*{message}"):
        fit(with_lines(("z", day, 5)), config())


def test_a_log_without_a_usable_line_says_why(log, config):
    with pytest.raises(NoSignal, match="no customer: 5"):
        fit(log.head(5).with_columns(customer_id=pl.lit("")), config())


@pytest.mark.parametrize(
    "settings",
    [
        {"high_share": 0.7},
        {"quantity": "q"},
        {"retention": 0.9},
        {"seasonal_index": "1,2"},
        {"seasonal_index": "xmas=2"},
        {"seasonal_index": "dec=0"},
        {"holdout": False, "holdout_from": "2026-01-01"},
    ],
)
def test_settings_that_cannot_be_meant_are_refused(config, settings):
    with pytest.raises(ValidationError):
        config(**settings)
