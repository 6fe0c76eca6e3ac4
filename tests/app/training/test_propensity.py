"""`penchant train propensity`, as an analyst runs it."""

from datetime import date

import polars as pl
import pytest
from sqlalchemy import text

from penchant.operations import models
from penchant_models.propensity import gate
from tests.models.propensity.visits import simulate

ROW = pl.int_range(pl.len())


@pytest.fixture
def saved(tmp_path):
    def save(frame, name="visits.csv", **spelling):
        frame.write_csv(tmp_path / name, **spelling)
        return tmp_path / name

    return save


def test_a_model_goes_live_with_its_segments_and_audiences(cli, saved, both_storages, installation, tmp_path):
    data = simulate().with_columns(pl.format("00{}", ROW // 2).alias("Customer ID"), receipt="bought")
    answer = cli.json("train", "propensity", saved(data), "--target", " BOUGHT", "--offer", "bag")

    assert (answer["name"], answer["version"], answer["live"], answer["rows"]) == ("bought", 1, True, 3000)
    assert set(answer["features"]) == {"stay", "lead", "channel", "member"}
    assert set(answer["left_out"]) == {"Customer ID", "receipt"}
    assert answer["intervals"]["auc"][0] < answer["metrics"]["auc"] < answer["intervals"]["auc"][1]
    names = [segment["name"] for segment in answer["segments"]]
    with installation.database.read() as connection:
        assert connection.scalars(text("SELECT name FROM segments ORDER BY rank")).all() == names
    assert f"bought-{names[0]}" in cli("audiences", "list").stdout
    model = models.stored(installation, "bought")
    assert (model.scorer.offer, "001" in model.rows("sample")["customer_id"]) == ("bag", True)
    for table, rows in ("segments", len(names)), ("importance", 4), ("gains", 100):
        assert cli.json("export", "bought", "--table", table, "--out", tmp_path / "out.xlsx")["rows"] == rows


def test_a_spreadsheets_export_gives_the_same_model_as_a_clean_file(cli, saved):
    clean = simulate()
    untidy = clean.with_columns(
        pl.col("bought", "member").replace_strict({True: "Yes", False: "No"}),
        channel=pl.when(ROW % 5 == 0).then(pl.col("channel").str.to_uppercase() + " ").otherwise("channel"),
    )
    files = saved(clean), saved(untidy, "untidy.csv", separator=";", decimal_comma=True)
    first, second = (cli.json("train", "propensity", file, "--target", "bought") for file in files)
    assert (second["metrics"], second["segments"]) == (first["metrics"], first["segments"])
    assert second["baselines"]["previous"] == first["metrics"]


def test_without_signal_the_live_version_stays(cli, saved, installation):
    cli("train", "propensity", saved(simulate()), "--target", "bought")
    noise = saved(simulate().with_columns(pl.col("bought").shuffle(0)))
    assert "No signal" in cli("train", "propensity", noise, "--target", "bought", status=3).stderr
    assert [(version.version, version.live) for version in models.versions(installation)] == [(1, True)]


def test_shap_values_that_disagree_keep_a_version_from_going_live(cli, saved, monkeypatch):
    right = gate.shap_values
    monkeypatch.setattr(gate, "shap_values", lambda *given: right(*given) * 1.01)
    answer = cli.json("train", "propensity", saved(simulate()), "--target", "bought", status=3)
    assert not answer["live"]
    assert "differ from the shap package" in answer["gate"]["reason"]


def test_every_column_option_reaches_the_model(cli, saved):
    def export(visits):
        out = pl.lit(date(2026, 1, 1)) + pl.duration(days=ROW // 10)
        return visits.select(
            Out=out.dt.strftime("%d/%m/%Y"),
            Back=(out + pl.duration(days="stay")).dt.strftime("%d %b %Y"),
            CH=pl.col("channel").rank("dense"),
            Member="member",
            Odd=pl.lit("1,234"),
            W=1 + ROW % 2,
            Result=pl.col("bought").replace_strict({True: "Booked", False: "Left"}),
        )

    options = "--target result --positive booked --days nights=out,back --rename ch=channel --categorical ch"
    command = ["train", "propensity", saved(export(simulate())), *options.split(), "--drop", "odd", "--weight", "w"]
    by_time = cli.json(*command, "--time", "out", "--sensitive", "member")
    assert by_time["features"] == ["nights", "channel"]
    assert by_time["split"]["method"].startswith("by Out")
    assert [group["group"] for group in by_time["audits"][0]["groups"]] == ["no", "yes"]
    tested = cli.json(*command, "--test", saved(export(simulate(900, seed=1)).drop("Odd"), "test.csv"))
    assert tested["split"]["held_out"] == 900
    assert tested["metrics"]["auc"] > 0.68


def test_the_summary_asks_about_a_strong_column_and_audits_a_sensitive_one(cli, saved):
    data = simulate().with_columns(
        page_value=pl.col("bought") * 50 + pl.col("lead").shuffle(0), old=pl.col("stay") > 20
    )
    printed = cli("train", "propensity", saved(data), "--target", "bought", "--sensitive", "old").stdout
    assert "Is page_value known before the purchase?" in printed
    assert "stand in for old, from 0 to 1: stay" in printed
    assert "Logistic regression" in printed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--target sold", "There is no column 'sold'"),
        ("--target channel", "--positive"),
        ("--target bought --drop colour", "There is no column 'colour'"),
        ("--target bought --days nights=stay", "two date columns"),
        ("--target bought --time channel", "not a date"),
        ("--target bought --depth 9", "--depth 9"),
        ("--target bought --test absent.csv", "absent.csv"),
        ("--target bought --test sqlite:///shop.db", "not a database URL"),
    ],
)
def test_bad_input_exits_2_with_its_cause(cli, saved, options, message):
    assert message in cli("train", "propensity", saved(simulate(300)), *options.split(), status=2).stderr


def test_the_hotel_files_leak_is_caught(cli, real_data):
    answer = cli.json(
        "train", "propensity", real_data("hotel_bookings.csv.gz"), "--target", "is_canceled", "--depth", 3
    )
    assert set(answer["left_out"]) == {"reservation_status", "reservation_status_date"}
    assert 0.9 < answer["metrics"]["auc"] < 0.97
    assert answer["metrics"]["calibration_error"] <= 0.02


def test_a_column_named_like_a_fact_gets_a_name_that_pages_can_send(cli, saved):
    path = saved(simulate().rename({"stay": "customer.stay", "lead": "session.events.view"}))
    answer = cli.json("train", "propensity", path, "--target", "bought")
    assert {"customer_stay", "session.events.view"} < set(answer["features"])
    assert any("customer.stay as customer_stay" in note for note in answer["notes"])
    assert cli.json("score", "bought", path, "--out", path.with_name("scored.csv"))["rows"] == answer["rows"]
    refused = cli("train", "propensity", path, "--target", "bought", "--rename", "channel=cart.channel", status=2)
    assert "No page can send cart.channel" in refused.stderr


def test_no_signal_names_the_column_that_was_left_out_as_a_leak(cli, saved):
    data = simulate().select("stay", "lead", bought=pl.col("stay") > pl.col("stay").median()).drop_nulls()
    assert "--keep stay" in cli("train", "propensity", saved(data), "--target", "bought", status=3).stderr


def test_dates_written_as_numbers_are_left_out_whatever_their_header(cli, saved):
    data = simulate().with_columns(departure=20270101 + ROW % 28 + ROW % 11 * 100, income=20_000_000 + ROW % 700 * 97)
    answer = cli.json("train", "propensity", saved(data), "--target", "bought")
    assert list(answer["left_out"]) == ["departure"]
