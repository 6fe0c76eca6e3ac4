"""Fader, Hardie and Lee's published results on CDNOW, and known results on Online Retail."""

import numpy as np
import polars as pl
import pytest

from penchant_models.lifetime.behaviour import Behaviour, Outlook
from penchant_models.lifetime.fit import fit
from penchant_models.lifetime.histories import Histories, Weights
from penchant_models.lifetime.ledger import Ledger
from penchant_models.lifetime.season import Spans


@pytest.fixture(scope="module")
def cdnow(real_data):
    rows = [line.split() for line in real_data("cdnow_sample.txt").read_text().splitlines()]
    lines = [(customer, day, float(dollars)) for _, customer, day, _, dollars in rows]
    return pl.DataFrame(lines, ["customer_id", "timestamp", "amount"], orient="row")


@pytest.fixture(scope="module")
def retail(real_data):
    lines = pl.read_csv(
        real_data("online_retail.csv.gz"), columns=["CustomerID", "InvoiceDate", "Quantity", "UnitPrice"]
    )
    return lines.select(
        customer_id="CustomerID",
        timestamp=pl.col("InvoiceDate").str.to_datetime(),
        amount=pl.col("Quantity") * pl.col("UnitPrice"),
    )


@pytest.mark.parametrize(
    ("model", "parameters", "log_likelihood", "predicted"),
    [
        ("bgnbd", {"r": 0.243, "alpha": 4.414, "a": 0.793, "b": 2.426}, pytest.approx(-9582.4, abs=0.05), 1653),
        ("pareto", {"r": 0.553, "alpha": 10.578, "s": 0.606, "beta": 11.669}, pytest.approx(-9595.0, abs=0.05), 1666),
        ("mbgnbd", {"r": 0.525, "alpha": 6.183, "a": 0.891, "b": 1.614}, pytest.approx(-9582, abs=0.5), 1577),
    ],
)
def test_cdnow_gives_the_published_fit(cdnow, config, model, parameters, log_likelihood, predicted):
    holdout = fit(cdnow, config(model=model, holdout_from="1997-10-01")).report.holdout
    assert holdout.parameters == pytest.approx(parameters, rel=1e-3, abs=6e-4)
    assert holdout.log_likelihood == log_likelihood
    assert (holdout.customers, holdout.days, holdout.actual) == (2357, 39 * 7, 1882)
    assert holdout.predicted == pytest.approx(predicted, abs=1)
    assert sum(week.actual for week in holdout.weeks if not week.in_holdout) == 2457
    assert holdout.gain.low > 0


def test_cdnow_gives_the_published_spend_and_the_papers_example_customer(cdnow, config):
    settings = config(as_of="1997-09-30")
    ledger = Ledger.of(cdnow, settings)
    histories = Histories.of(ledger, ledger.day.max())
    weights = Weights.of(histories)
    behaviour = Behaviour.fit(weights, "bgnbd")
    assert weights.spends.customers.sum() == 946
    assert behaviour.spend.parameters == pytest.approx({"p": 6.25, "q": 3.74, "gamma": 15.44}, abs=0.005)
    assert behaviour.spend.log_likelihood == pytest.approx(-4055.92, abs=0.01)
    row = ledger.ids.index_of("0001")
    assert (histories.frequency[row], histories.recency_days[row], histories.age_days[row]) == (2, 213, 272)
    purchases, _ = Outlook(behaviour, histories).purchases(Spans(np.array([39 * 7.0]), np.ones(1)))
    assert purchases[row] == pytest.approx(1.226, abs=5e-4)


def test_online_retail_with_returns_counted_as_purchases_gives_the_published_analysis(retail, config):
    days = retail.group_by("customer_id", pl.col("timestamp").dt.date()).agg(pl.col("amount").sum().abs().round(6))
    days = days.filter(pl.col("amount") > 0)
    holdout = fit(days, config(holdout_from="2011-10-02")).report.holdout
    assert holdout.parameters == pytest.approx({"r": 0.775, "alpha": 7.661, "a": 0.035, "b": 0.59}, rel=0.01, abs=1e-3)
    assert holdout.actual == 4308
    nine_weeks = fit(days, config(as_of="2011-10-01", horizon_days=63, holdout=False))
    assert nine_weeks.values["expected_purchases"].sum() == pytest.approx(2995, abs=2)


def test_online_retail_has_no_dropout_when_returns_are_no_purchases(retail, config):
    fitted = fit(retail, config(holdout_from="2011-10-02"))
    holdout = fitted.report.holdout
    assert (holdout.parameters["r"], holdout.parameters["alpha"]) == pytest.approx((0.759, 9.82), rel=2e-3)
    assert holdout.parameters["a"] / holdout.parameters["b"] < 1e-5
    assert (holdout.actual, holdout.predicted) == (3791, pytest.approx(2755, abs=2))
    assert fitted.report.lines.no_customer == 135_080
    assert np.isfinite(fitted.values["clv"].to_numpy()).all()
    assert any("seasonal index" in note for note in fitted.report.notes)
