import polars as pl
import pytest
from sqlalchemy import select

from penchant.operations import models
from penchant.storage.recommend import customer_histories
from tests.models.recommend.shop import aisle_of, aisles_of, rated, shop
from tests.models.recommend.test_methods import top
from tests.retail_protocol import ease_hits, hidden_items, retail_lines, served_hits

QUICK = ("--method", "item_knn", "--similarity", "cosine", "--no-blend")


@pytest.fixture
def orders(tmp_path):
    shop(600, 60).write_csv(tmp_path / "orders.csv")
    return tmp_path / "orders.csv"


def load_items(cli, tmp_path, *items):
    pl.DataFrame(items).write_csv(tmp_path / "items.csv")
    cli("items", "import", tmp_path / "items.csv")


def exported(cli, tmp_path, *command):
    cli(*command, "--out", tmp_path / "out.parquet")
    return pl.read_parquet(tmp_path / "out.parquet")


def test_on_online_retail_offers_beat_ease_through_the_api(cli, server, real_data, tmp_path):
    """A third of the benchmark's orders, with the methods that a full comparison picks from the earlier months."""
    past, later = retail_lines(real_data("online_retail.csv.gz"))
    past.write_parquet(tmp_path / "past.parquet")
    methods = ("--method", "ease", "--method", "item_knn", "--method", "user_knn", "--similarity", "jaccard")
    trained = cli.json("train", "recommender", tmp_path / "past.parquet", *methods, "--regularization", 40)
    assert (trained["served"], trained["live"]) == ("blend", True)
    server.catch_up()
    cases = hidden_items(later)[::3]
    ease = ease_hits(past, cases, 100).mean()
    assert served_hits(server, cases, known=True).mean() >= 1.1 * ease
    assert served_hits(server, cases, known=False).mean() >= ease


def test_the_export_is_what_a_decision_offers(cli, both_storages, server, orders, tmp_path):
    cli("train", "recommender", orders, *QUICK)
    server.catch_up()
    server.events({"type": "purchase", "session_id": "s", "customer_id": "customer-3", "items": [{"item": "A9-1"}]})
    rows = exported(cli, tmp_path, "offers", "export", "recommender", "--limit", 30)
    assert rows["customer_id"].n_unique() == 60
    assert len(rows) == 60 * 30
    for customer in "customer-3", "customer-41":
        offers = server.decide(customer_id=customer, limit=30)["offers"]
        own = rows.filter(customer_id=customer).select("item", "score", "because")
        assert own.rows() == [(o["item"], pytest.approx(o["score"], abs=1e-3), o["because"]) for o in offers]
        assert aisle_of(offers[0]["item"]) in aisles_of(customer) | {9}
    assert ["A9-1"] in rows.filter(customer_id="customer-3")["because"].to_list()


def test_without_dates_a_purchase_reported_before_training_counts_once(cli, server, tmp_path):
    lines = shop(favourites=True).drop("date")
    lines.write_csv(tmp_path / "undated.csv")
    bought = {"type": "purchase", "session_id": "s", "customer_id": "customer-3"}
    bought["items"] = [{"item": lines.filter(customer="customer-3")["item"][0]}]

    def follows_the_profile_alone():
        model = models.stored(server.installation, "recommender")
        profile = next(model.select(select(customer_histories).filter_by(customer_id="customer-3")))["history"][0]
        served = [offer["score"] for offer in server.decide(customer_id="customer-3", limit=10)["offers"]]
        return served == pytest.approx([offer.score for offer in top(model.scorer, 10, profile=profile)])

    server.events(bought)
    assert cli.json("train", "recommender", tmp_path / "undated.csv", *QUICK[:-1])["served"] == "blend"
    server.catch_up()
    assert follows_the_profile_alone()
    server.events(bought)
    assert not follows_the_profile_alone()


def test_the_export_passes_the_last_filter(cli, orders, tmp_path):
    cli("train", "recommender", orders, *QUICK)
    before = exported(cli, tmp_path, "export", "recommender")
    assert {"A0-0", "A0-1"} <= set(before["item"])
    cause = before["because"].explode().drop_nulls().mode().sort()[-1]
    load_items(
        cli,
        tmp_path,
        {"item": "a0-0", "hidden": True, "stock": 5, "sensitive": False},
        {"item": "A0-1", "hidden": False, "stock": 0, "sensitive": False},
        {"item": cause, "hidden": False, "stock": 5, "sensitive": True},
    )
    after = exported(cli, tmp_path, "export", "recommender")
    assert len(after) == len(before) == 600
    assert not {"A0-0", "A0-1"} & set(after["item"].str.to_uppercase())
    assert cause not in after["because"].explode().to_list()


def test_the_admin_api_pages_through_customers(cli, server, orders):
    cli("train", "recommender", orders, *QUICK)
    first = server.admin.post("/models/recommender/offers", json={"customers": 50, "limit": 2}).json()
    rest = server.admin.post("/models/recommender/offers", json={"after": first[-1]["customer_id"]}).json()
    assert [len(page) for page in (first, rest, first[0]["offers"], rest[0]["offers"])] == [50, 10, 2, 10]
    assert server.admin.post("/models/recommender/offers", json={"min_price": 2, "max_price": 1}).status_code == 422


def test_the_comparison_is_printed_and_exported(cli, tmp_path):
    rated().write_csv(tmp_path / "ratings.csv")
    printed = cli("train", "recommender", tmp_path / "ratings.csv", *QUICK).stdout
    assert all(word in printed for word in ("Took rating", "Best-sellers", "NDCG", "Coverage", "RMSE", "is live"))
    comparison = exported(cli, tmp_path, "export", "recommender", "--table", "comparison")
    assert comparison["settings"].to_list() == ["overall", "cosine", "as served"]
    assert comparison["rmse"][1] < comparison["rmse"][0]


def test_noise_does_not_go_live_but_its_best_sellers_can(cli, server, tmp_path):
    shop(600, 60).with_columns(pl.col("item").shuffle(0)).write_csv(tmp_path / "noise.csv")
    refused = cli.json("train", "recommender", tmp_path / "noise.csv", *QUICK, status=3)
    assert not refused["live"]
    assert "No signal" in refused["gate"]["reason"]
    assert cli.json("train", "recommender", tmp_path / "noise.csv", "--method", "best_sellers")["live"]
    server.catch_up()
    assert len(server.decide(customer_id="customer-1", cart=["A1-1"])["offers"]) == 5


def test_views_are_grouped_by_their_session(cli, tmp_path):
    views = shop(600).select("item", session_id="order")
    views.write_csv(tmp_path / "views.csv")
    assert cli.json("train", "recommender", tmp_path / "views.csv", *QUICK)["orders"] == 600
    views.rename({"session_id": "what"}).write_csv(tmp_path / "views.csv")
    assert "--order or --customer" in cli("train", "recommender", tmp_path / "views.csv", status=2).stderr


def test_a_new_item_gets_similar_items_where_the_recommender_knows_nothing(cli, server, orders, tmp_path):
    pl.DataFrame({"id": ["new", "A1-1", "A2-2"], "title": ["red mug", "blue mug", "desk"]}).write_csv(
        tmp_path / "c.csv"
    )
    cli("train", "recommender", orders, *QUICK)
    assert cli.json("train", "similar", tmp_path / "c.csv")["items"] == 3
    server.catch_up()
    first, second = server.decide(viewing="NEW", limit=2)["offers"]
    assert (first["item"], first["source"], first["because"]) == ("A1-1", "similar", ["new"])
    assert second["source"] == "best-sellers"
    assert exported(cli, tmp_path, "export", "similar").select("item", "neighbour").rows() == [
        ("A1-1", "new"),
        ("new", "A1-1"),
    ]


def test_printed_rules_can_be_edited_and_used(cli, tmp_path):
    pl.DataFrame({"id": [1, 2], "text": ["red mug", "blue mug"]}).write_csv(tmp_path / "c.csv")
    edited = cli("offers", "rules").stdout + "if text is low then similarity is top\n"
    (tmp_path / "rules.txt").write_text(edited, "utf-8-sig", newline="\r\n")
    cli("train", "similar", tmp_path / "c.csv", "--rules", tmp_path / "rules.txt")
    assert cli("offers", "rules", "similar").stdout == edited
    assert "Cannot read" in cli("train", "similar", tmp_path / "c.csv", "--rules", tmp_path / "no", status=2).stderr


def test_on_the_news_the_rules_beat_plain_cosine(cli, real_data):
    options = ("--id", "id", "--text", "title", "--attribute", "publisher", "--attribute", "category")
    precision = cli.json("train", "similar", real_data("news.csv"), *options, "--truth", "story")["precision"]
    assert precision["cosine"]["value"] > 0.7
    assert precision["gain"]["low"] > 0
