"""A retraining on a file, imports and the journal must give what one file of all those orders gives."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sqlalchemy import delete, select

from penchant.operations import models, people
from penchant.storage.lifetime import values_of
from penchant.storage.models import version_parts
from penchant.storage.past_orders import past_orders
from penchant.training.overlap import joined
from tests.journals import ago, train, visits, write, write_sessions
from tests.shop import audience

TODAY = datetime.now(UTC).replace(tzinfo=None, hour=0, minute=0, second=0, microsecond=0)
CUT = TODAY - timedelta(days=60)
OPTIONS = {"clv": ["--no-holdout"], "baskets": ["--min-support", 0.02, "--min-confidence", 0.2]}


def simulated_shop():
    """60 customers, each with a tea and the cup that goes with it, in a year. The first 15 lapse halfway."""
    random, rows = np.random.default_rng(0), []
    for order in range(400):
        customer = int(random.integers(60))
        at = TODAY - timedelta(minutes=int(random.integers(180 * 1440 if customer < 15 else 1440, 365 * 1440)))
        for item in [f"tea{customer % 6}", f"cup{customer % 6}", f"jam{order % 7}"][: 2 + order % 2]:
            rows.append((f"A{order}", f"c{customer}", at, item, 1 + order % 3, 2.5 + len(rows) % 4))
    columns = ["order_id", "customer_id", "order_date", "sku", "quantity", "unit_price"]
    return pl.DataFrame(rows, columns, orient="row").sort("order_date", "order_id", "sku")


SHOP = simulated_shop()
EARLY = SHOP.filter(pl.col("order_date") < CUT)


def since(days_before_cut):
    return SHOP.filter(pl.col("order_date") >= CUT - timedelta(days=days_before_cut))


def report(installation, lines):
    events = [
        {"id": order_id, "customer_id": customer_id, "at": at.replace(tzinfo=UTC)}
        | {"value": (own["quantity"] * own["unit_price"]).sum()}
        | {"items": own.select("quantity", item="sku", price="unit_price").to_dicts()}
        for (order_id, customer_id, at), own in lines.group_by("order_id", "customer_id", "order_date")
    ]
    write(installation, events=events)


@pytest.fixture
def saved(tmp_path):
    def save(lines):
        lines.write_csv(tmp_path / "orders.csv")
        return tmp_path / "orders.csv"

    return save


@pytest.fixture
def assert_learned_from(cli, installation, saved):
    def learned(name):
        model = models.stored(installation, name)
        if model.version.kind == "clv":
            return pl.concat(model.select(values_of(model.version.id)))
        return model.rows("rules", ["antecedent", "consequent", "count", "support", "confidence"])

    def check(kind, lines):
        cli("train", kind, saved(lines), "--name", "whole", *OPTIONS[kind])
        assert len(learned("whole")) > 10
        assert_frame_equal(learned(kind), learned("whole"), check_row_order=False)
        cli("models", "delete", "whole")

    return check


@pytest.mark.parametrize("kind", OPTIONS)
def test_a_file_and_later_events_give_the_model_of_the_whole_file(kind, cli, installation, saved, assert_learned_from):
    cli("train", kind, saved(EARLY), *OPTIONS[kind])
    report(installation, since(30))
    cli("models", "retrain", kind)
    assert "count once" in cli("models", "retrain", kind).stdout
    assert_learned_from(kind, SHOP)


def test_a_file_without_order_ids_overlaps_by_customer_and_day(cli, installation, saved, assert_learned_from):
    cli("train", "clv", saved(EARLY.drop("order_id")), *OPTIONS["clv"])
    report(installation, since(30))
    cli("models", "retrain", "clv")
    assert_learned_from("clv", SHOP)


def test_what_was_erased_refunded_or_voided_is_taken_out_of_the_file(
    both_storages, cli, installation, saved, assert_learned_from
):
    for kind, options in OPTIONS.items():
        cli("train", kind, saved(EARLY), *options)
    report(installation, since(30))
    whole, halved, unseen = EARLY["order_id"].unique(maintain_order=True)[:3]
    refunded, voided = since(30)["order_id"].unique(maintain_order=True)[:2]
    of_halved = pl.col("order_id") == halved
    half = SHOP.filter(of_halved).select((pl.col("quantity") * pl.col("unit_price")).sum() / 2).item()
    refunds = [{"order_id": whole}, {"order_id": refunded}, {"order_id": halved, "value": half}]
    write(installation, events=[refund | {"type": "refund", "at": ago(days=1)} for refund in refunds])
    cli("events", "void", "--order", voided, "--order", unseen)
    people.erase(installation, "customer", ["c20"])
    left = SHOP.remove(pl.col("order_id").is_in([whole, refunded, voided, unseen]) | (pl.col("customer_id") == "c20"))
    for kind in OPTIONS:
        cli("models", "retrain", kind)
        assert_learned_from(kind, left.with_columns(pl.col("unit_price") / (1 + of_halved)))


def test_a_version_that_kept_no_orders_stays_until_its_file_is_imported(
    both_storages, cli, installation, saved, assert_learned_from
):
    cli("train", "clv", saved(EARLY), *OPTIONS["clv"])
    with installation.database.write() as connection:
        connection.execute(delete(version_parts).where(version_parts.c.part.startswith("rows/history")))
    report(installation, since(30))
    assert "Import orders.csv with" in cli("models", "retrain", "clv", status=3).stderr
    for _ in range(2):
        imported = cli.json("orders", "import", saved(EARLY))
        assert imported["orders"] == EARLY["order_id"].n_unique()
        assert imported["value"] == (EARLY["quantity"] * EARLY["unit_price"]).sum()
    cli("models", "retrain", "clv")
    assert_learned_from("clv", SHOP)


def test_an_import_counts_in_no_results_and_can_be_replaced_or_erased(cli, installation, saved):
    def held():
        with installation.database.read() as connection:
            return set(connection.scalars(select(past_orders.c.customer_id)))

    cli("orders", "import", saved(SHOP))
    assert cli.json("results", "--days", 365) == []
    cli("orders", "import", saved(SHOP), "--replace", "--where", "customer_id in (c1, c2)")
    assert held() == {"c1", "c2"}
    assert people.export(installation, "customer", "c1").rows["past_orders"]
    people.erase(installation, "customer", ["c1"])
    cli("orders", "import", saved(SHOP), "--replace", "--where", "customer_id in (c1, c2)")
    assert held() == {"c2"}


@pytest.mark.parametrize("way", [["orders", "import"], ["train", "baskets"]])
def test_a_profile_knows_the_orders_of_imports_and_of_training(way, both_storages, cli, server, shop, saved):
    days = (TODAY - SHOP.filter(customer_id="c0")["order_date"].max()).days
    shop.site(
        [audience("tea", "customer.purchased", "in", ["TEA0"])]
        + [audience(f"over-{n}", "customer.days_since_purchase", ">", n) for n in (days, days + 2)],
        [
            {
                "name": "slot",
                "experiences": [{"name": "usual", "offers": {"pinned": ["cup0", "cup1"], "no_repeat_days": 365}}],
            }
        ],
    )

    def decided():
        decision = server.decide(customer_id="c0", placement="slot", limit=1)
        return sorted(decision["audiences"]), decision["offers"][0]["item"]

    assert decided() == ([], "cup0")
    cli(*way, saved(SHOP))
    server.catch_up()
    assert decided() == ([f"over-{days}", "tea"], "cup1")
    server.events({"type": "purchase", "customer_id": "c0", "value": 5})
    assert decided() == (["tea"], "cup1")


def test_a_model_of_value_tells_the_days_since_the_last_purchase(cli, server, shop, saved):
    cli("train", "clv", saved(SHOP), "--no-holdout")
    shop.site([audience("lapsed", "customer.days_since_purchase", ">", 170)])
    assert [server.decide(customer_id=who)["audiences"] for who in ("c0", "c30")] == [["lapsed"], []]


def test_retrain_takes_the_options_of_train(cli, installation, saved):
    cli("train", "baskets", saved(SHOP.drop("order_date", "customer_id")), *OPTIONS["baskets"])
    report(installation, SHOP.head(2).with_columns(order_id=pl.lit("new"), order_date=CUT, customer_id=pl.lit("c")))
    new = cli.json("models", "retrain", "--no-promote", "baskets", "--min-confidence", "90%", "--ignore", "jam*")
    assert (new["baskets"], new["items"], new["live"]) == (401, 12, False)
    options = models.stored(installation, "baskets", 2).origin.options
    assert (options["min_support"], options["min_confidence"]) == (0.02, 0.9)
    assert "--min-support" in cli("models", "retrain", "baskets", "--min-suport", 1, status=2).stderr


def test_a_propensity_model_keeps_its_file_until_the_journal_can_stand_alone(cli, installation):
    leaves = pl.date(2027, 3, 1) + pl.duration(days=pl.int_range(pl.len()) % 50)

    def dated(frame):
        return frame.with_columns(leaves=leaves, returns=leaves + pl.duration(days="Stay")).drop("Stay")

    train(
        installation,
        "propensity",
        dated(visits(1500)),
        target="bag",
        depth=2,
        segments=2,
        days={"nights": "leaves,returns"},
    )
    write_sessions(installation, dated(visits(100, seed=1)))
    for _ in range(2):
        assert cli.json("models", "retrain", "bag")["rows"] == 1600
    long_stay = {"leaves": "2027-05-01", "returns": "2027-05-27", "party": 2, "channel": "web"}
    assert models.stored(installation, "bag").scorer.explain(long_stay).score == pytest.approx(0.6, abs=0.12)
    write_sessions(installation, dated(visits(1400, seed=2)), prefix="more")
    assert cli.json("models", "retrain", "bag", "--no-promote")["rows"] == 1500


def lines_of(*rows):
    schema = {"order": str, "customer_id": str, "day": int, "item": str, "amount": float}
    lines = pl.DataFrame(rows, schema, orient="row")
    return lines.with_columns(date=pl.lit(CUT) + pl.duration(days="day"), quantity=1.0).drop("day")


@pytest.mark.parametrize(
    ("file", "journal", "orders"),
    [
        ([("1", "ann", 0, "tea", 5)], [("1", "bob", 3, "tea", 5)], 2),  # two shops count alike
        ([("1", "ann", 0, "tea", 5)], [("1", None, 0, "tea", 5)], 1),
        ([("1", "ann", 0, "tea", 5)], [("1", "ann", 3, "tea", -5)], 2),  # a credit note
        ([("1", "ann", 0, "tea", 5)], [("1", "ann", 0, "tea", 5), ("2", "ann", 0, "tea", 5)], 2),
        ([("#1", "ann", 0, "tea", 5)], [("1", "ann", 0, "tea", 6), ("2", "ann", 0, "jam", 5)], 2),
        ([("day", "ann", 0, None, 9)], [("1", "ann", 0, None, 4), ("2", "ann", 0, None, 5)], 1),
        ([("day", "ann", 0, None, 4)], [("1", "ann", 0, None, 4), ("2", "ann", 0, None, 5)], 2),
    ],
)
def test_an_order_that_both_hold_counts_once_and_no_other_is_lost(file, journal, orders):
    assert joined(lines_of(*file), lines_of(*journal))[0]["order"].n_unique() == orders


@pytest.mark.parametrize("layout", ["lines", "matrix"])
def test_baskets_in_any_layout_are_kept_and_their_numbers_are_no_order_ids(layout, cli, installation, tmp_path):
    texts = {"lines": "tea,cup\njam\n" * 20, "matrix": "tea,cup,jam,total\n" + "1,1,0,9.5\n0,0,1,3.5\n" * 20}
    (tmp_path / "baskets.csv").write_text(texts[layout])
    ignored = ["--ignore", "total"] * (layout == "matrix")
    cli("train", "baskets", tmp_path / "baskets.csv", "--layout", layout, *ignored)
    report(installation, SHOP.head(2).with_columns(order_id=pl.lit("1"), order_date=CUT, customer_id=pl.lit("c")))
    assert cli.json("models", "retrain", "baskets")["baskets"] == 41


def test_a_recommender_keeps_its_ratings_and_attribute_beside_later_purchases(cli, installation, saved):
    ratings = SHOP.unique(["customer_id", "sku"]).select(
        "customer_id", "sku", Stars=pl.col("unit_price").floor(), Land=pl.lit("FR")
    )
    options = ["--method", "best_sellers", "--attribute", "land"]
    first = cli.json("train", "recommender", saved(ratings), *options)
    report(installation, SHOP.head(2).with_columns(order_id=pl.lit("1"), order_date=CUT, customer_id=pl.lit("new")))
    assert cli.json("models", "retrain", "recommender")["customers"] == first["customers"] + 1
    second = models.stored(installation, "recommender", 2)
    assert (second.origin.options["rating"], second.scorer.manifest.levels) == ("rating", ["fr"])
