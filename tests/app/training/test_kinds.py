"""Each kind of model passes the suite for all kinds, and gives a notebook what it expects."""

from datetime import date
from functools import cache

import numpy as np
import polars as pl
import pytest

import penchant
from penchant.domain.errors import Conflict, NotFound
from penchant.domain.kinds import KINDS
from penchant.storage import models
from penchant_models import audiences, baskets, lifetime, propensity, recommend, similar, uplift
from penchant_models.simulated.extras import simulate_items, simulate_orders
from tests.journals import visits
from tests.kinds import PERSON, KindSuite
from tests.trials import PEOPLE, trial


def as_person(number):
    return "person-" + number.cast(pl.String).str.zfill(4)


@cache
def order_lines():
    lines = simulate_orders(300, date(2026, 6, 30))
    return lines.with_columns(customer=as_person(pl.col("customer").rank("dense")))


class OffersSuite(KindSuite):
    def data(self):
        return order_lines()

    def answers(self, model):
        carts = [[item] for item in simulate_items()["item"].gather_every(7)]
        offers = [model.offers(cart, customer="person-0001", limit=3) for cart in carts]
        return pl.DataFrame([(offer.item, offer.score) for some in offers for offer in some], orient="row")

    def test_offers_leave_out_the_cart_however_it_is_spelled(self, fitted):
        item = self.answers(fitted).item(0, 0)
        offered = [offer.item for offer in fitted.offers(f" {item.swapcase()}", limit=3)]
        assert len(set(offered)) == 3
        assert item not in offered


class TestUplift(KindSuite):
    kind, options = "uplift", {"arm": "arm", "control": "none", "metric": "bought", "id": "customer", "segments": 2}

    def data(self):
        return trial(2000).with_columns(customer=as_person(pl.int_range(pl.len())))

    def fit(self, data):
        return uplift.fit(data, uplift.UpliftConfig(**self.options))

    def answers(self, model):
        return model.explain(PEOPLE)


class TestPropensity(KindSuite):
    kind, options = "propensity", {"target": "bag", "id": "customer", "depth": 2, "segments": 2}

    def data(self):
        return visits(1500).with_columns(customer=as_person(pl.int_range(pl.len())))

    def fit(self, data):
        return propensity.fit(data, propensity.PropensityConfig(**self.options))

    def answers(self, model):
        return model.explain(visits(20, seed=1))

    def test_pandas_in_gives_pandas_out_and_probabilities_have_scikit_learns_shape(self, fitted):
        rows = visits(50, seed=1).to_pandas().query("party > 1")
        explained, chances = fitted.explain(rows), fitted.predict_proba(rows)
        assert explained.index.equals(rows.index)
        assert chances == pytest.approx(np.column_stack([1 - explained["score"], explained["score"]]))
        assert chances[rows["Stay"] > 20, 1].min() > chances[rows["Stay"] <= 20, 1].max()

    def test_a_stray_word_among_numbers_scores_as_a_blank(self, fitted):
        rows = visits(5, seed=1).to_pandas()
        blank, worded = (rows.assign(Stay=[*rows["Stay"][:3], odd, odd]) for odd in (None, "unknown"))
        assert fitted.explain(worded).equals(fitted.explain(blank))

    def test_a_notebook_shows_what_the_fit_made_of_the_data(self, fitted):
        report = fitted.report.model_copy(update={"notes": ("Skipped 7 rows.",)})
        assert ("Skipped 7 rows." in str(report), "Skipped 7 rows." in report._repr_html_()) == (True, True)

    def test_an_audience_is_one_call_and_finds_the_planted_group(self, fitted):
        rows = visits(200, seed=1)
        best = fitted.audience(0.2)
        assert rows.filter(audiences.select(best.rule, rows))["Stay"].min() > 20
        assert str(best).endswith(f"{best.lift:.2f} times as often as the average: {best.description}>")

    def test_a_notebook_shows_users_text_as_text(self, fitted):
        drawn = fitted.report.model_copy(update={"target": "<b>bag"})._repr_html_()
        assert "&lt;b&gt;bag" in drawn
        assert "<b>" not in drawn

    def test_only_a_live_version_is_loaded_unasked(self, installation):
        with installation.database.write() as connection:
            connection.execute(models.models.update().values(live_version_id=None))
        with pytest.raises(Conflict, match="`version=1`"):
            penchant.load("own")
        assert penchant.load("own", 1).report.target == "bag"
        with pytest.raises(NotFound, match="own"):
            penchant.load("owl")


class TestBaskets(OffersSuite):
    kind, options = (
        "baskets",
        {"order": "order", "item": "item", "customer": "customer", "date": "date", "quantity": "quantity"},
    )

    def fit(self, data):
        return baskets.fit(data, baskets.BasketsConfig(**self.options))


class TestRecommender(OffersSuite):
    kind, options = "recommender", TestBaskets.options | {"method": ["item_knn"], "blend": False}

    def fit(self, data):
        return recommend.fit(data, recommend.RecommenderConfig(**self.options))

    def test_offers_are_personal(self, fitted):
        assert fitted.offers(customer=PERSON)[0].because
        assert not fitted.offers(customer="nobody")[0].because


class TestSimilar(OffersSuite):
    kind, options = "similar", {"id": "item", "text": ["description"], "attribute": ["category"]}

    def data(self):
        return simulate_items()

    def fit(self, data):
        return similar.fit(data, similar.SimilarConfig(**self.options))


class TestClv(KindSuite):
    kind, options = "clv", {"customer": "customer", "date": "date", "quantity": "quantity", "price": "price"}

    def data(self):
        return order_lines()

    def fit(self, data):
        return lifetime.fit(data, lifetime.LifetimeConfig(**self.options))

    def answers(self, model):
        return model.values.select("customer_id", "clv", pl.col("value_bin").cast(pl.String)).sort("customer_id")

    def test_values_follow_the_rows_of_a_pandas_frame(self, fitted):
        asked = pl.DataFrame({"who": ["nobody", PERSON]}).to_pandas().set_axis(["a", "b"])
        values = fitted.values_for(asked, "who")["clv"]
        assert np.isnan(values["a"])
        assert values["b"] == fitted.values.filter(customer_id=PERSON)["clv"].item()


def test_every_kind_has_its_suite():
    assert {suite.kind for name, suite in globals().items() if name.startswith("Test")} == set(KINDS)
