"""Shops' exports through the commands. The reader's own cases are in `tables/test_orders.py`."""

import polars as pl
import pytest

from penchant.operations import people
from tests.exports import IS_OFF, LINES, WHO, shopify, written


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "export.csv").write_text(text)
        return tmp_path / "export.csv"

    return save


def test_shopifys_export_gives_each_customers_spend_but_not_that_of_the_erased(cli, installation, saved, tmp_path):
    people.erase(installation, "customer", ["c1@example.com"])
    cli("train", "clv", saved(shopify()), "--no-holdout")
    cli("export", "clv", "--out", tmp_path / "values.parquet")
    sales = LINES.filter(~IS_OFF, pl.col("customer") != "c1")
    spend = pl.read_parquet(tmp_path / "values.parquet")["total_spend"].sum()
    assert spend == pytest.approx(sales["line"].sum() - sales["order"].n_unique())


def test_a_customer_id_that_never_recurs_is_named_as_the_cause(cli, saved):
    path = saved(written(LINES, "date", customer_id="order", amount="line"))
    assert "Each value of customer id is in one order only" in cli("train", "clv", path, status=3).stderr


def test_a_recommender_does_not_go_on_without_most_of_its_lines(cli, saved):
    path = saved(written(LINES, "date", "item", user=pl.when(IS_OFF).then("customer")))
    assert "user is empty in" in cli("train", "recommender", path, status=2).stderr


def test_a_matrix_may_hold_quantities_but_not_totals(cli, saved):
    matrix = LINES.pivot("item", index=["order", "total"], values="quantity")
    assert "'total' holds" in cli("train", "baskets", saved(matrix.write_csv()), "--layout", "matrix", status=2).stderr
    answer = cli.json("train", "baskets", saved(matrix.drop("total").write_csv()), "--layout", "matrix")
    assert {row["item"]: row["count"] for row in answer["item_frequencies"]} == dict(
        LINES["item"].value_counts().rows()
    )


def test_a_table_of_orders_is_never_read_as_a_basket_on_each_line(cli, saved):
    path = saved(written(LINES, *WHO, "item"))
    assert "not all its columns are items" in cli("train", "baskets", path, "--layout", "lines", status=2).stderr
