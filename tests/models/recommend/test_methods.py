from itertools import islice

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist

from penchant_models.offers import Shopper
from penchant_models.recommend.blend import Blend
from penchant_models.recommend.config import RecommenderConfig
from penchant_models.recommend.fit import fit
from penchant_models.recommend.learn import Batch, gradient
from penchant_models.recommend.methods.ease import fit_ease
from penchant_models.recommend.methods.factors import fit_svd
from penchant_models.recommend.methods.neighbours import Vectors
from penchant_models.recommend.methods.ratings import fit_slope_one
from penchant_models.recommend.scorer import Scorer
from penchant_models.saved import Saved
from penchant_models.strongest import strongest
from tests.models.recommend.shop import CONFIG, aisle_of, aisles_of, rated, shop

METHODS_OF_TASTE = ["item_knn", "user_knn", "ease", "als", "svd"]
"""Slope One learns which items are rated higher, and not which go together."""


def top(scorer, count, **shopper):
    return list(islice(scorer.offers(Shopper(**shopper)), count))


def random_matrix(rows, columns):
    return (np.random.default_rng(0).random((rows, columns)) < 0.2).astype(np.float32)


@pytest.fixture(scope="module", params=[*METHODS_OF_TASTE, "slope_one"])
def trained(request):
    """Each method alone, with a function that trains it again."""
    settings = {"method": (request.param,), "blend": False, "factors": 12}
    if request.param == "slope_one":
        data, config = rated(), RecommenderConfig(item="item", customer="customer", rating="rating", **settings)
    else:
        data, config = shop(800, 80), CONFIG.model_copy(update=settings)
    return fit(data, config), lambda: fit(data, config)


class TestEveryMethod:
    def test_offers_other_items_for_a_cart_best_first_and_says_why(self, trained):
        offers = top(trained[0].scorer, 5, cart=["a3-0", "a3-1"])
        assert len(offers) == 5
        assert all(offer.item not in ("A3-0", "A3-1") for offer in offers)
        assert all(offer.because in (("A3-0",), ("A3-1",)) for offer in offers)
        assert [offer.score for offer in offers] == sorted((offer.score for offer in offers), reverse=True)

    @pytest.mark.parametrize("trained", METHODS_OF_TASTE, indirect=True)
    def test_finds_the_planted_aisles(self, trained):
        model, _ = trained
        assert {aisle_of(offer.item) for offer in top(model.scorer, 5, cart=["a3-0", "a3-1"])} <= {2, 3, 4}
        right = [
            aisle_of(offer.item) in aisles_of(customer)
            for customer, profile in model.profiles()
            for offer in top(model.scorer, 3, profile=profile)
        ]
        assert np.mean(right) > 0.6  # a sixth by chance

    def test_has_nothing_to_say_of_unknown_items(self, trained):
        assert top(trained[0].scorer, 5, cart=["nope"], viewing="nor-this", purchases=[("gone", 1.0)]) == []

    def test_answers_the_same_after_a_reload_and_holds_no_customer(self, trained):
        scorer = trained[0].scorer
        data = scorer.save().to_bytes()
        shopper = {"cart": ["a1-1"], "views": ["a5-5"], "profile": next(trained[0].profiles())[1]}
        assert top(Scorer.load(Saved.from_bytes(data)), 20, **shopper) == top(scorer, 20, **shopper)
        assert b"customer-" not in data

    def test_gives_the_same_bytes_for_the_same_data(self, trained):
        model, again = trained
        assert again().scorer.save().to_bytes() == model.scorer.save().to_bytes()


@pytest.mark.parametrize("shape", [(400, 300), (20, 300)], ids=["many orders", "few orders"])
def test_ease_is_the_closed_form_of_the_paper(shape):
    matrix = random_matrix(*shape)
    inverse = np.linalg.inv(matrix.T.astype(float) @ matrix + 7 * np.eye(shape[1]))
    expected = np.eye(shape[1]) - inverse / np.diag(inverse)
    scores = fit_ease(sparse.csr_array(matrix), 7).scores(sparse.csr_array(np.eye(shape[1], dtype=np.float32)))
    np.testing.assert_allclose(scores, expected, atol=1e-4)


@pytest.mark.parametrize(("kind", "metric"), [("cosine", "cosine"), ("jaccard", "jaccard"), ("pearson", "correlation")])
def test_similarities_are_scipys_wherever_rows_overlap(kind, metric):
    matrix = random_matrix(30, 50)
    rows = sparse.csr_array(matrix)
    expected = np.where(matrix @ matrix.T > 0, 1 - cdist(matrix, matrix, metric), 0)
    np.testing.assert_allclose(Vectors.of(rows).similarity(rows, kind, shrinkage=0).toarray(), expected, atol=1e-5)


def test_svd_reproduces_a_matrix_of_its_own_rank():
    matrix = sparse.csr_array(np.kron(np.eye(3), np.ones((5, 4))).astype(np.float32) * np.arange(1, 13, dtype="f4"))
    np.testing.assert_allclose(fit_svd(matrix, 3, seed=0).scores(matrix), matrix.toarray(), atol=1e-3)


def test_slope_one_gives_the_textbook_prediction():
    # From A: B is 0.5 lower over two customers, and C is 3 lower over one. (2 × 2.5 + 8) / 3 = 4.33.
    ratings = sparse.csr_array(np.array([[5, 3, 2], [3, 4, 0], [0, 2, 5]], np.float32))
    assert fit_slope_one(ratings, damping=0).scores(ratings)[2, 0] == pytest.approx(13 / 3)


def test_slope_one_offers_what_is_rated_higher():
    ratings = rated().with_columns(
        rating=pl.when(pl.col("item").str.ends_with("-7")).then(5).otherwise(pl.col("rating") / 2 + 1)
    )
    config = RecommenderConfig(item="item", customer="customer", rating="rating", method=("slope_one",), blend=False)
    assert all(offer.item.endswith("-7") for offer in top(fit(ratings, config).scorer, 5, viewing="a3-0"))


@given(st.integers(1, 700), st.integers(1, 12), st.booleans(), st.sampled_from([np.array, sparse.csr_array]))
def test_the_strongest_columns_are_those_of_a_full_sort(width, count, signed, form):
    rng = np.random.default_rng(width)
    scores, barred = rng.standard_normal((5, width), np.float32), rng.random((5, width)) < 0.3
    found = strongest(lambda rows: form(scores[rows]), sparse.csr_array(barred), count, signed=signed)
    for row, sizes in enumerate(np.where(barred, 0, np.abs(scores) if signed else scores)):
        expected = [column for column in np.argsort(-sizes)[:count] if sizes[column] > 0]
        assert found.columns[row].tolist() == expected + [width] * (count - len(expected))
        assert found.scores[row, : len(expected)].tolist() == scores[row, expected].tolist()


def test_the_blends_gradient_is_the_slope_of_its_loss():
    rng = np.random.default_rng(0)
    features, wanted = rng.standard_normal((4, 9)), np.array([0, 1, 0, 0.25, 0, 0, 0.25, 0, 0])
    batch = Batch(features, np.array([3, 6]), wanted, stands_for=np.ones(9))
    blend = Blend(rng.standard_normal((5, 4)), rng.standard_normal((5, 1)), rng.standard_normal(5))
    direction = [rng.standard_normal(part.shape) for part in blend]

    def loss(step):
        moved = Blend(*(part + step * way for part, way in zip(blend, direction, strict=True)))
        return -np.mean([np.log(moved.shares(features[:, case])) @ wanted[case] for case in (slice(3), slice(3, 9))])

    slope = sum((part * way).sum() for part, way in zip(gradient(blend, batch), direction, strict=True))
    assert slope == pytest.approx((loss(1e-6) - loss(-1e-6)) / 2e-6, rel=1e-4)
