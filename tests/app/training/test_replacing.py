"""A training that somebody watches replaces the live version unless it is clearly worse or is another model."""

import io
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from penchant.domain.jobs import JobRequest
from penchant.operations import models, site
from penchant.operations.jobs import control, uploads
from penchant.operations.jobs.attempt import attempt
from penchant.training import trial
from penchant.training.comparison import has_clearly_fallen
from penchant_models.estimates import Estimate
from penchant_models.summary import Figure
from tests.app.operations.test_jobs import claim
from tests.app.training.test_unattended import QUICK, orders
from tests.browser import signed_in_client
from tests.journals import ago, train, visits, write_sessions
from tests.servers import ThreadServer


def bookings():
    """Long stays buy a bag, and the channel tells a little."""
    frame = visits(3000)
    return frame.with_columns(bag=pl.col("bag") | (pl.col("channel") == "app") & (pl.int_range(pl.len()) % 5 == 0))


def purchases(customers):
    random = np.random.default_rng(0)
    rows = [(c, ago(days=day).date(), 9.0 + c % 7) for c in customers for day in random.uniform(2, 400, 4).tolist()]
    return pl.DataFrame(rows, ["customer", "date", "amount"], orient="row")


def test_a_clearly_worse_version_waits_until_it_is_promoted(cli, installation, tmp_path):
    train(installation, "propensity", bookings(), **QUICK)
    assert train(installation, "propensity", bookings(), **QUICK, seed=1).version.live
    assert "clearly worse" in train(installation, "propensity", bookings(), **QUICK, drop=["Stay"]).version.waiting

    bookings().select("channel", "bag").write_csv(narrow := tmp_path / "one column.csv")
    said = cli("train", "propensity", narrow, "--target", "bag", "--depth", 2, "--segments", 2, status=3).stdout
    assert "It is clearly worse. Each on its own held-out rows, its AUC is 0.5" in said
    assert "penchant models promote bag 4" in said
    assert [v["version"] for v in cli.json("models", "list") if v["live"]] == [2]
    assert cli.json("models", "promote", "bag", 4)["live"]


def test_another_outcome_waits_and_the_audiences_stay(installation):
    train(installation, "propensity", bookings(), **QUICK)
    audiences = site.current(installation).audiences
    other = bookings().with_columns(seat=pl.col("bag").not_()).drop("bag")
    new = train(installation, "propensity", other, {"name": "bag"}, **QUICK | {"target": "seat"}).version
    assert new.waiting == "It predicts seat, and version 1 predicts bag."
    assert site.current(installation).audiences == audiences != ()


def test_another_purchase_as_the_journals_outcome_waits(installation):
    write_sessions(installation, visits(1500))
    train(installation, "propensity", "journal", **QUICK)
    new = train(installation, "propensity", "journal", target="bag", outcome_event="purchase").version
    assert new.waiting == "It counts purchase as the outcome, and version 1 counts bag."


def test_a_version_that_lacks_most_of_the_live_ones_customers_waits(both_storages, installation):
    def version(customers):
        return train(installation, "clv", purchases(customers), holdout=False).version

    version(range(200))
    assert version(range(150, 400)).waiting == "It covers 50 of the 200 customers that version 1 knows."
    assert version(range(90, 200)).live


def test_a_version_that_lacks_most_of_the_live_ones_items_waits(installation):
    data = orders(30, 0, 0, count=400)
    train(installation, "baskets", data)
    assert train(installation, "baskets", data.with_columns(pl.col("item").str.to_uppercase())).version.live
    few = data.filter(pl.col("item").str.len_chars() == 4)
    assert "It covers 20 of the 80 items that version 2 knows." in train(installation, "baskets", few).version.waiting


def test_a_version_from_a_handful_of_orders_must_be_shown_to_be_no_worse(installation):
    def teas(count):
        return pl.DataFrame(
            [(n, f"{kind}{n % 3}") for n in range(count) for kind in ("tea", "cup")], ["order", "item"], orient="row"
        )

    train(installation, "baskets", teas(2000))
    assert train(installation, "baskets", teas(60)).version.waiting.startswith("It learned from 3.0% as much data")
    assert train(installation, "baskets", teas(200)).version.live


def test_worse_offers_wait_with_later_orders_to_compare_on_or_without(installation, monkeypatch):
    old, good, poor = orders(30, 0, 0), {"method": ["item_knn"], "blend": False}, {"method": ["best_sellers"]}
    train(replace(installation, now=lambda: ago(days=20)), "recommender", old, **good)
    grown = pl.concat([old, orders(5, 0, 1)])
    assert "that neither has seen" in train(installation, "recommender", grown, **poor).version.waiting
    monkeypatch.setattr(trial, "MOST_ATTENDED_LINES", len(old))
    assert "Each on its own held-out rows" in train(installation, "recommender", grown, **poor).version.waiting
    assert train(installation, "recommender", grown, **good).version.live


def test_equally_good_versions_rarely_seem_to_have_fallen():
    shares = np.random.default_rng(0).binomial(150, 0.3, (1000, 2)) / 150
    pairs = [[Figure("hit rate", Estimate.of_share(share, 150)) for share in pair] for pair in shares.tolist()]
    assert 0 < sum(has_clearly_fallen(*pair) for pair in pairs) <= 25


@pytest.mark.parametrize(
    ("data", "source"),
    [("sqlite:///{}/shop.db", "a database"), ("{}/orders.csv", "orders.csv"), ("{}/ord*.csv", "ord*.csv")],
)
def test_a_source_is_named_without_its_folder_or_address(cli, tmp_path, data, source):
    frame = orders(30, 0, 0, count=200)
    frame.write_csv(tmp_path / "orders.csv")
    frame.to_pandas().to_sql("orders", f"sqlite:///{tmp_path}/shop.db", index=False)
    query = ["--query", "SELECT * FROM orders"] * data.startswith("sqlite")
    assert cli.json("train", "baskets", data.format(tmp_path), *query)["source"] == source


def test_the_command_the_job_and_the_lists_show_the_same(cli, installation, tmp_path):
    random = np.random.default_rng(0)
    frame = visits(2000).with_columns(PageValues=pl.col("bag") * 2.2 + random.normal(size=2000))
    upload = uploads.save(installation, "visits.csv", io.BytesIO(frame.write_csv().encode()))
    job = control.start(installation, JobRequest(kind="propensity", data=upload.id, options=QUICK))
    attempt(installation, claim(installation, job.id), tmp_path)

    (version,) = models.overviews(installation)
    assert (version.outcome, version.source) == ("bag", "visits.csv")
    with ThreadServer(installation) as server:
        console = signed_in_client(server)
        del console.headers["X-Requested-With"]
        pages = [console.get(page).text for page in (f"/jobs/{job.id}", "/models/bag/versions")]
    for shown in *pages, cli("models", "show", "bag").stdout, cli("models", "list").stdout:
        assert shown.count("Is PageValues known before the purchase?") == 1
        assert "visits.csv" in shown
        assert f"AUC {models.stored(installation, 'bag').report.quality.auc.value:.3f}" in shown
    assert cli.json("models", "list")[0]["warnings"] == cli.json("models", "show", "bag")["warnings"] != []
