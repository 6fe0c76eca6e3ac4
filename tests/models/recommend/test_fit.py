import operator
from datetime import date
from itertools import islice

import numpy as np
import polars as pl
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from penchant_models.errors import BadInput, NoSignal
from penchant_models.estimates import Z_95, Estimate
from penchant_models.links import VIEW_FADING
from penchant_models.offers import Shopper, Worth
from penchant_models.recommend.config import RecommenderConfig
from penchant_models.recommend.fit import fit
from penchant_models.recommend.lines import read_log
from penchant_models.recommend.methods import grid
from penchant_models.recommend.profile import Profile
from penchant_models.recommend.split import split_log
from penchant_models.recommend.tabulate import REGULARS
from tests.models.recommend.shop import CONFIG, aisle_of, aisles_of, favourite_of, rated, shop
from tests.models.recommend.test_methods import top

QUICK = CONFIG.model_copy(update={"method": ("item_knn",), "similarity": "cosine", "blend": False})


def quick(**changes):
    return QUICK.model_copy(update=changes)


@pytest.fixture(scope="module")
def model():
    config = CONFIG.model_copy(update={"attribute": "region", "method": ("ease", "item_knn")})
    return fit(shop(favourites=True), config)


def test_the_blend_finds_habits_that_no_method_alone_does(model):
    report = model.report
    assert report.served == "blend"
    assert report.metrics.ndcg.low > max(result.metrics.ndcg.high for result in report.compared)
    for customer, profile in list(model.profiles())[:20]:
        cart = [f"a{min(aisles_of(customer))}-{item}" for item in range(3)]
        reasons = {offer.item: offer.because for offer in top(model.scorer, 10, cart=cart, profile=profile)}
        assert favourite_of(customer) in reasons[favourite_of(customer)]


def test_every_offer_but_a_best_seller_has_a_reason_and_each_comes_once(model):
    offers = top(model.scorer, 500, cart=["a1-1"], views=["a7-7"], profile=next(model.profiles())[1])
    assert len(offers) > 30
    sellers = {offer.item for offer in islice(model.scorer.best_sellers(Shopper()), REGULARS)}
    assert all(offer.because or offer.item in sellers for offer in offers)
    assert len({offer.item for offer in offers}) == len(offers)


def test_the_page_counts_more_than_an_old_view(model):
    """Whatever the blend has learned, each step back takes the same share off what only that view speaks for."""

    def scores(**shopper):
        return {offer.item: offer.score for offer in top(model.scorer, 500, viewing="a2-0", **shopper)}

    newest, old = scores(views=["a8-0"]), scores(views=["a8-0", "nope", "nope", "nope"])
    kept = {aisle: [old[f"A{aisle}-{n}"] / newest[f"A{aisle}-{n}"] for n in range(1, 10)] for aisle in (2, 8)}
    assert kept == {2: pytest.approx([1] * 9, abs=0.1), 8: pytest.approx([VIEW_FADING**3] * 9, abs=0.1)}
    page, view = (sum(score for item, score in old.items() if aisle_of(item) == aisle) for aisle in (2, 8))
    assert page > 3 * view > 0


def test_purchases_since_training_lead_to_offers(model):
    offers = top(model.scorer, 5, purchases=[("a4-0", 2.0), ("a4-1", 2.0)])
    assert [aisle_of(offer.item) for offer in offers] == [4] * 5
    assert all(offer.because in (("A4-0",), ("A4-1",)) for offer in offers)


def test_an_event_that_was_also_in_the_training_data_counts_once(model):
    customer, profile = next(model.profiles())
    today = shop(favourites=True)[CONFIG.date].dt.epoch("d").max() + 10

    def offers(*purchases):
        return top(model.scorer, 10, profile=profile, purchases=purchases, today=today)

    favourite = favourite_of(customer).lower()
    had = {model.scorer.manifest.items[code] for code in Profile.from_text(profile).had["item"]}
    never_had = min(set(model.scorer.manifest.items) - had).lower()
    assert offers((favourite, 12.0)) == offers()
    assert offers((favourite, 2.0)) != offers()
    assert offers((never_had, 12.0)) != offers()


def test_best_sellers_follow_the_attribute_and_then_list_every_item(model):
    offers = list(model.scorer.best_sellers(Shopper(features={"region": " SOUTH"})))
    assert all(aisle_of(offer.item) >= 6 and offer.because == ("region=south",) for offer in offers[:10])
    assert sorted(offer.item for offer in offers) == sorted(model.scorer.manifest.items)
    assert next(model.scorer.best_sellers(Shopper(features={"region": "Mars"}))).because == ()
    dearest = Worth(lambda item: 1e9 if item == offers[-1].item.lower() else 1)
    assert next(model.scorer.best_sellers(Shopper(worth=dearest))).item == offers[-1].item


def test_recent_sales_outrank_older_larger_ones():
    lines = shop().with_columns(number=pl.col("order").str.slice(6).cast(int))
    old, new = lines.filter(pl.col("number") < 600), lines.filter(pl.col("number") >= 1300)
    lines = pl.concat([lines, old.with_columns(item=pl.lit("old")), new.with_columns(item=pl.lit("new"))])
    assert next(fit(lines, quick(method=("best_sellers",))).scorer.best_sellers(Shopper())).item == "new"


def test_a_sensitive_item_leaves_no_trace_in_a_profile(model):
    sensitive = [f"a0-{item}" for item in range(10)]
    profile = dict(model.profiles(sensitive))["customer-0"]
    names = model.scorer.manifest.items
    assert {aisle_of(names[item]) for item in Profile.from_text(profile).had["item"]} == {1, 50}
    assert not any(aisle_of(cause) == 0 for offer in top(model.scorer, 100, profile=profile) for cause in offer.because)


def test_an_item_marked_sensitive_after_training_changes_no_score(model):
    """Two customers who differ only in a sensitive item, and in the taste that it gave them, get the same offers."""
    first, second = (Profile.from_text(text) for _, text in islice(model.profiles(), 2))
    secrets = second.had[~np.isin(second.had["item"], first.had["item"])]
    marked = frozenset(model.scorer.manifest.items[code].lower() for code in secrets["item"])
    twins = [
        first._replace(had=np.concatenate([secret, first.had]), taste=taste).to_text()
        for secret, taste in ((secrets[:1], first.taste), (secrets[1:], second.taste))
    ]

    def offers(**shopper):
        return [top(model.scorer, 50, cart=["a5-0"], profile=twin, **shopper) for twin in twins]

    assert operator.ne(*offers())
    assert operator.eq(*offers(sensitive=marked))


def test_the_number_of_blas_threads_changes_nothing_and_is_put_back():
    def trained(threads):
        with threadpool_limits(threads, "blas"):
            before = [library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"]
            model = fit(shop(400, 40, per_aisle=40), quick(method=("ease", "svd"), factors=8, regularization=9))
            stored = model.scorer.save().to_bytes(), list(model.profiles())
            assert before == [library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"]
        return stored

    assert trained(1) == trained(3)


def test_later_orders_are_held_out_and_no_customer_is_in_two_parts():
    split = split_log(read_log(shop(), CONFIG).log, np.random.default_rng(0))
    parts = split.tuning, split.choosing, split.testing
    assert split.past.days.max() < min(part.days.min() for part in parts)
    assert sum(len(set(part.customers)) for part in parts) == len({c for part in parts for c in part.customers})


def test_what_is_only_in_held_out_orders_is_never_found():
    honest = fit(shop(), QUICK).report
    later = pl.col("date") >= date.fromisoformat(honest.held_out_from)
    renamed = shop().with_columns(item=pl.when(later).then(pl.col("item") + "-new").otherwise("item"))
    assert honest.metrics.hit_rate.value > 0.8
    assert fit(renamed, QUICK).report.metrics.hit_rate.value == 0


@pytest.mark.parametrize("without", [(), ("customer", "date"), ("order", "date")], ids="+".join)
def test_the_order_of_the_lines_changes_nothing(without):
    config = quick(**dict.fromkeys(without))
    model, shuffled = fit(shop(), config), fit(shop().sample(fraction=1, shuffle=True, seed=0), config)
    assert shuffled.report.metrics == model.report.metrics
    assert shuffled.scorer.save().to_bytes() == model.scorer.save().to_bytes()


def test_shuffled_items_give_no_gain():
    """One 95% interval in twenty misses by design, so the gains of several shuffles are held to their joint error."""
    shuffles = (shop().with_columns(pl.col("item").shuffle(seed)) for seed in range(4))
    gains = [fit(lines, quick(blend=True)).report.gain for lines in shuffles]
    errors = np.array([gain.value / (gain.high - gain.value) * Z_95 for gain in gains])
    assert abs(errors.sum()) / len(errors) ** 0.5 < Z_95
    assert sum(gain.low > 0 for gain in gains) <= 1


def test_the_report_shows_own_most_bought_items_and_repeats_apart_from_new_ones(model):
    """A customer has 20 items in their aisles and one favourite, and by the end has had nearly all of them."""
    report = model.report
    own = next(result.metrics for result in report.compared if result.method == "most_bought")
    assert own.hit_rate.value == pytest.approx(1 / 6 + 5 / 6 * 9 / 17, abs=0.12)
    assert report.new_share < 0.35
    assert own.hit_rate_by_situation["new"].high < 0.3 < 0.9 < report.metrics.hit_rate_by_situation["new"].value
    assert "Their own most-bought" in str(report)


def test_a_list_holds_repeats_or_new_items_or_the_two_in_turn(model):
    _, profile = next(model.profiles())
    had = model.scorer.history(profile)
    for novelty, kinds in {"repeat": [True] * 6, "new": [False] * 6, "mix": [False, True] * 3}.items():
        assert [had(offer.item.lower()) for offer in top(model.scorer, 6, profile=profile, novelty=novelty)] == kinds


def test_scores_are_the_planted_chances(model):
    """An order has four of its aisle's ten items, and four in five have the customer's favourite."""
    pages = [offer.score for aisle in range(12) for offer in top(model.scorer, 9, viewing=f"a{aisle}-0")]
    assert np.mean(pages) == pytest.approx(3 / 9, abs=0.05)
    arrivals = [top(model.scorer, 1, profile=profile)[0].score for _, profile in model.profiles()]
    assert np.mean(arrivals) == pytest.approx(0.8, abs=0.12)
    assert all(each.chance == pytest.approx(each.bought.value, abs=0.1) for each in model.report.calibration.bins)


def test_orders_of_one_item_are_no_product_page():
    """A third of the orders are fuel alone. No page could have led to those, though best-sellers would find them."""
    lines = shop(800, 80)
    fuel = lines.unique("order", maintain_order=True).gather_every(2)
    report = fit(pl.concat([lines, fuel.with_columns(order=pl.col("order") + "f", item=pl.lit("fuel"))]), QUICK).report
    served, sellers = (m.hit_rate_by_situation["one_item"].value for m in (report.metrics, report.compared[0].metrics))
    assert (served > 0.95, sellers < 0.15, report.sellers_on_product_pages) == (True, True, False)


def test_a_product_page_gets_best_sellers_where_links_do_worse():
    """Items sell independently, a few of them often, so what seems to go together is noise."""
    rng = np.random.default_rng(0)
    items = np.where(rng.random(3000) < 0.3, rng.integers(10, size=3000), rng.integers(10, 400, size=3000))
    lines = pl.DataFrame({"order": np.arange(3000) // 3, "item": items})
    model = fit(lines, quick(customer=None, date=None))
    assert model.report.sellers_on_product_pages
    assert top(model.scorer, 10, viewing="77") == list(islice(model.scorer.best_sellers(Shopper(viewing="77")), 10))
    served, sellers = model.report.metrics, model.report.compared[0].metrics
    assert served.hit_rate_by_situation["one_item"] == sellers.hit_rate_by_situation["one_item"]


@pytest.mark.parametrize(
    "without",
    [{"order"}, {"customer"}, {"date"}, {"order", "date"}, {"customer", "date"}],
    ids=lambda s: "+".join(sorted(s)),
)
def test_any_columns_that_group_items_will_do(without):
    model = fit(shop().to_pandas(), quick(**dict.fromkeys(without)))
    assert model.report.gain.low > 0
    assert (model.report.held_out_from is None) == ("date" in without)
    assert {aisle_of(offer.item) for offer in top(model.scorer, 5, viewing="a3-0")} == {3}


def test_orders_of_one_item_teach_through_their_customers():
    model = fit(shop().with_columns(order=pl.int_range(pl.len())), quick(blend=True))
    assert {aisle_of(offer.item) for offer in top(model.scorer, 5, cart=["a3-0", "a3-1"])} == {3}


def test_orders_counted_per_customer_or_named_on_one_line_are_the_same_orders():
    lines = shop()
    counted = lines.with_columns(pl.col("order").rank("dense").over("customer"))
    named_once = lines.with_columns(pl.when(pl.col("order").is_first_distinct()).then(pl.col("customer", "date")))
    clean = read_log(lines, CONFIG).log
    for variant in counted, named_once, lines.cast(pl.String):
        log = read_log(variant, CONFIG).log
        assert len(log.days) == 1500
        np.testing.assert_allclose(log.history.toarray(), clean.history.toarray(), atol=1e-6)


@pytest.mark.parametrize("year", [1970, 2099])
def test_one_stray_date_does_not_change_how_orders_fade(year):
    stray = pl.when(pl.col("order") == "order-5").then(date(year, 1, 1)).otherwise("date")
    clean, odd = (read_log(lines, CONFIG).log for lines in (shop(), shop().with_columns(date=stray)))
    assert np.median(odd.fading()) == pytest.approx(np.median(clean.fading()), rel=0.02)


def test_returns_and_blank_lines_are_skipped_and_counted():
    lines = shop().with_columns(quantity=1)
    returned = lines.head(3).with_columns(item=pl.lit("returned"), quantity=-1)
    coded = read_log(
        pl.concat([lines, returned, lines.head(2).with_columns(item=pl.lit(" "))]), quick(quantity="quantity")
    )
    assert coded.skipped == {"no item": 2, "quantity of zero or less": 3}
    assert "returned" not in coded.items


def test_postage_is_never_offered_unless_it_is_kept():
    lines = shop().with_columns(name=pl.lit("a teapot"))
    lines = pl.concat(
        [lines, lines.unique("order", maintain_order=True).with_columns(item=pl.lit("P"), name=pl.lit("POSTAGE"))]
    )
    coded = read_log(lines, quick(item_name="name"))
    assert (coded.fees, coded.skipped, "P" in coded.items) == (("P",), {"postage or fees": 1500}, False)
    assert "P" in read_log(lines, quick(item_name="name", keep=("p",))).items


def test_ratings_are_predicted_and_nothing_rated_is_offered_again():
    ratings = rated()
    model = fit(ratings, RecommenderConfig(item="item", customer="customer", rating="rating", blend=False))
    errors = {result.method: result.metrics.rmse for result in model.report.compared}
    assert errors["als"] is None
    assert max(errors[method].high for method in ("item_knn", "user_knn", "svd")) < errors["best_sellers"].low
    for customer, profile in list(model.profiles())[:20]:
        shopper = Shopper(cart=["a0-0"], profile=profile)
        offered = {offer.item for offer in [*model.scorer.offers(shopper), *model.scorer.best_sellers(shopper)]}
        assert offered
        assert not offered & set(ratings.filter(customer=customer)["item"])


def test_a_method_too_slow_for_the_data_is_left_out_or_refused(monkeypatch):
    monkeypatch.setattr(grid, "MAX_EASE_WORK", 1_000)
    log = read_log(shop(), CONFIG).log
    assert grid.variants(log, CONFIG)[1] == {
        "ease": "is too slow for 120 items in 6,000 lines (1,728.0 times its limit)",
        "slope_one": "needs ratings",
    }
    with pytest.raises(BadInput, match="ease is too slow"):
        grid.variants(log, quick(method=("ease",)))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"item": None}, "holds the item"),
        ({"order": None, "customer": None}, "order or a customer"),
        ({"date": "region"}, "must hold dates"),
        ({"rating": "region"}, "must hold numbers"),
        ({"customer": "item"}, "cannot be both"),
        ({"attribute": "colour"}, "no column 'colour'"),
    ],
)
def test_wrong_columns_are_named(changes, message):
    with pytest.raises(BadInput, match=message):
        fit(shop(20), quick(**changes))


@pytest.mark.parametrize("orders", [0, 1, 15])
def test_too_little_data_is_no_signal(orders):
    with pytest.raises(NoSignal, match=r"no lines|Too little data"):
        fit(shop(20).head(4 * orders), CONFIG)


def test_intervals_cover_the_truth_though_a_customers_cases_are_alike():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(40), 10)
    estimates = [Estimate.of(rng.random(400) < rng.beta(1, 2, 40)[groups], groups) for _ in range(500)]
    assert 0.92 < np.mean([estimate.low < 1 / 3 < estimate.high for estimate in estimates]) < 0.98
