"""Customer values as an analyst would get them with `lifetimes`. As a script: LOG.csv DATABASE.sqlite."""

import sqlite3
import sys

import pandas as pd
from lifetimes import BetaGeoFitter, GammaGammaFitter
from lifetimes.utils import summary_data_from_transaction_data

WEEKS = {"freq": "D", "freq_multiplier": 7}


def values(log: pd.DataFrame) -> pd.DataFrame:
    table = summary_data_from_transaction_data(log, "customer_id", "timestamp", "amount", **WEEKS)
    history = table["frequency"], table["recency"], table["T"]
    purchases = _fit(*history)
    repeaters = table[(table["frequency"] > 0) & (table["monetary_value"] > 0)]
    spend = GammaGammaFitter().fit(repeaters["frequency"], repeaters["monetary_value"])
    table["p_alive"] = purchases.conditional_probability_alive(*history)
    table["expected_purchases"] = purchases.predict(365 / 7, *history)
    table["expected_spend"] = spend.conditional_expected_average_profit(table["frequency"], table["monetary_value"])
    table["clv"] = table["expected_purchases"] * table["expected_spend"]
    table["value_bin"] = pd.cut(table["clv"].rank(pct=True), [0, 0.5, 0.9, 1], labels=["low", "medium", "high"])
    return table


def holdout(log: pd.DataFrame) -> float:
    """The purchases predicted for the last quarter of the log, by a fit on the rest."""
    days = log["timestamp"].dt.floor("D")
    weeks = ((days.max() - days.min()).days + 1) // 28
    end = days.max() - pd.Timedelta(weeks=weeks)
    table = summary_data_from_transaction_data(log, "customer_id", "timestamp", observation_period_end=end, **WEEKS)
    history = table["frequency"], table["recency"], table["T"]
    return float(_fit(*history).predict(weeks, *history).sum())


def _fit(frequency: pd.Series, recency: pd.Series, age: pd.Series) -> BetaGeoFitter:
    """With identical rows merged into weights, which is its fastest setting."""
    rows = pd.DataFrame({"x": frequency, "recency": recency, "age": age}).value_counts().reset_index()
    return BetaGeoFitter().fit(rows["x"], rows["recency"], rows["age"], weights=rows["count"])


if __name__ == "__main__":
    orders = pd.read_csv(sys.argv[1], engine="pyarrow", dtype={"customer_id": str}, parse_dates=["timestamp"])
    print(holdout(orders))
    with sqlite3.connect(sys.argv[2]) as database:
        values(orders).to_sql("customer_values", database, if_exists="replace")
