from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sqlalchemy import text

from penchant_models.lifetime.config import LifetimeConfig
from penchant_models.lifetime.fit import fit
from penchant_models.lifetime.simulate import simulate_purchases, simulate_subscriptions


@pytest.fixture(scope="module")
def log():
    return simulate_purchases(600)


@pytest.fixture(scope="module")
def values(log):
    """What the library gives."""
    values = fit(log, LifetimeConfig(customer="customer_id", date="timestamp", amount="amount")).values
    return values.cast({"value_bin": pl.String}).sort("customer_id")


@pytest.fixture
def saved(tmp_path):
    def save(frame, name="orders.csv"):
        frame.write_csv(tmp_path / name)
        return tmp_path / name

    return save


def test_online_retail_trains_from_the_raw_file_with_no_options(cli, real_data, tmp_path):
    answer = cli.json("train", "clv", real_data("online_retail.csv.gz"))
    assert answer["live"]
    assert (answer["lines"]["no_customer"], answer["lines"]["refunds"]) == (135_080, 8_905)
    cli("export", "clv", "--out", tmp_path / "values.parquet")
    values = pl.read_parquet(tmp_path / "values.parquet")
    assert len(values) == answer["customers"] == sum(answer["bins"].values())
    assert "17850" in values["customer_id"]
    assert (values["clv"].is_finite() & (values["clv"] > 0)).all()


def test_cdnow_without_a_header_gives_the_published_holdout(cli, real_data):
    columns = ("--columns", "master,customer,date,cds,dollars", "--holdout-from", "1997-10-01")
    holdout = cli.json("train", "clv", real_data("cdnow_sample.txt"), *columns)["holdout"]
    assert holdout["parameters"] == pytest.approx({"r": 0.243, "alpha": 4.414, "a": 0.793, "b": 2.426}, abs=1e-3)
    assert holdout["spend_parameters"] == pytest.approx({"p": 6.25, "q": 3.74, "gamma": 15.44}, abs=0.01)
    assert (holdout["actual"], round(holdout["predicted"]), round(holdout["log_likelihood"], 1)) == (
        1882,
        1653,
        -9582.4,
    )


def test_the_table_and_the_export_hold_the_librarys_values(
    both_storages, cli, installation, saved, log, values, tmp_path
):
    assert "Same as last period" in cli("train", "clv", saved(log)).stdout
    cli("export", "clv", "--out", tmp_path / "values.parquet")
    assert_frame_equal(pl.read_parquet(tmp_path / "values.parquet"), values, check_exact=True)
    with installation.database.read() as connection:
        assert connection.scalar(text("SELECT count(*) FROM customer_values WHERE value_bin = 'high'")) == 60
    cli("export", "clv", "--table", "weeks", "--out", tmp_path / "weeks.csv")
    assert pl.read_csv(tmp_path / "weeks.csv")["first"].sum() == 600


def test_a_known_customer_gets_the_bin_of_the_live_version(both_storages, cli, server, saved, log, values):
    customer = values.filter(value_bin="medium")["customer_id"][0]

    def bin_of(customer_id):
        server.catch_up()
        return (server.decide(customer_id=customer_id).get("customer") or {}).get("value_bin")

    cli("train", "clv", saved(log))
    assert (bin_of(customer), bin_of("a stranger")) == ("medium", None)
    cli("train", "clv", saved(log), "--high-share", 0.5, "--medium-share", 0.1)
    assert bin_of(customer) == "high"
    cli("models", "rollback", "clv")
    assert bin_of(customer) == "medium"


def test_dates_that_could_be_day_or_month_first_are_refused_until_told(cli, saved, log):
    early = log.filter(pl.col("timestamp").dt.day() <= 12)
    path = saved(early.with_columns(pl.col("timestamp").dt.strftime("%d/%m/%Y")))
    assert "--date-order" in cli("train", "clv", path, status=2).stderr
    assert cli.json("train", "clv", path, "--date-order", "dmy")["as_of"] == str(early["timestamp"].max().date())


def test_an_orders_total_on_each_of_its_lines_is_not_summed(cli, saved, log, values):
    halves = log.select("customer_id", "timestamp", order_total="amount", quantity=1, price=pl.col("amount") / 2)
    assert cli.json("train", "clv", saved(pl.concat([halves, halves])))["total_value"] == pytest.approx(
        values["clv"].sum()
    )


def test_a_model_far_worse_than_the_baseline_does_not_go_live(cli, saved, log):
    wrong_season = ("--seasonal-index", "oct=9", "--seasonal-index", "nov=9,dec=9")
    assert not cli.json("train", "clv", saved(log), *wrong_season, status=3)["live"]


def test_too_little_data_and_a_column_in_two_roles_are_explained(cli, saved, log):
    assert "too little data" in cli("train", "clv", saved(log.head(8)), status=3).stderr
    assert (
        "both the quantity and the price"
        in cli("train", "clv", saved(log), "--quantity", "amount", "--price", "amount", status=2).stderr
    )


def test_subscriptions_get_the_same_bins_and_export(both_storages, cli, saved, values, tmp_path):
    rows = simulate_subscriptions(2000, 0.9, last_day=date(2025, 12, 31))
    printed = cli("train", "clv", saved(rows), "--model", "subscription").stdout
    assert f"{rows['end'].null_count():,} running" in printed
    fees = saved(rows.select("customer_id", fee=100))
    given = ("--retention", 0.8, "--discount-rate", 0.1, "--period", "year")
    cli("train", "clv", fees, "--model", "subscription", *given)
    cli("export", "clv", "--out", tmp_path / "values.parquet")
    exported = pl.read_parquet(tmp_path / "values.parquet")
    assert exported.schema == values.schema
    assert exported["clv"].unique().to_list() == pytest.approx([80 / 0.3])


def test_the_command_and_the_api_give_the_same_breakdown_and_customer(cli, server, saved, log, values, tmp_path):
    cli("train", "clv", saved(log))
    people = values.select("customer_id", Country=pl.Series(["UK", "=1+1", "UK"] * 200), Age=pl.int_range(600) % 50)
    path = saved(people, "people.csv")
    printed = cli.json("clv", "breakdown", "clv", path, "--by", "country", "--by", "age", "--out", tmp_path / "by.csv")
    [uk, _], ages = (breakdown["groups"] for breakdown in printed["breakdowns"])
    assert uk["total_value"] == pytest.approx(values.filter(people["Country"] == "UK")["clv"].sum())
    assert len(pl.read_csv(tmp_path / "by.csv")) == 2 + len(ages) == 7

    def upload(*by):
        return server.admin.post("/models/clv/breakdown", files={"file": path.read_bytes()}, data={"by": list(by)})

    answered = upload("country", "age").json()["breakdowns"]
    assert [group["customers"] for group in answered[0]["groups"]] == [400, 200]
    assert [group["name"] for group in answered[1]["groups"]] == [group["name"] for group in ages]
    assert upload("region").status_code == 422

    first = values.row(0, named=True)
    shown = server.admin.get(f"/models/clv/values/{first['customer_id']}").json()
    assert shown == cli.json("clv", "customer", "clv", first["customer_id"])
    assert shown == first | {"first_purchase": str(first["first_purchase"])}
    assert server.admin.get("/models/clv/values/no/such one").status_code == 404


def test_a_breakdown_finds_the_customer_column_that_training_was_given(cli, saved, log):
    path = saved(log.rename({"customer_id": "card"}).with_columns(region=pl.lit("north")))
    cli("train", "clv", path, "--customer", "CARD")
    assert cli.json("clv", "breakdown", "clv", path, "--by", "region")["breakdowns"][0]["matched"] == 600
