import tracemalloc
from itertools import islice

import numpy as np
import polars as pl
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from penchant_models.errors import BadInput, NoSignal
from penchant_models.offers import Shopper
from penchant_models.saved import Saved
from penchant_models.similar import measures
from penchant_models.similar.config import SimilarConfig
from penchant_models.similar.fit import fit
from penchant_models.similar.rules import DEFAULT_RULES, Rules
from penchant_models.similar.scorer import Scorer

CONFIG = SimilarConfig(id="id", text=("text",))


def catalogue(*texts, **columns):
    return pl.DataFrame({"id": [f"I{number}" for number in range(len(texts))], "text": texts, **columns})


def neighbours(model, **shopper):
    return [offer.item for offer in model.scorer.offers(Shopper(**shopper or {"viewing": "i0"}))]


def random_texts(count, words):
    rng = np.random.default_rng(0)
    return [" ".join(f"w{word}" for word in (words * rng.random(8) ** 2).astype(int)) for _ in range(count)]


def similarity(rules, **measured):
    return Rules.parse(rules).similarity({name: np.array(values, np.float32) for name, values in measured.items()})


def test_candidates_are_the_nearest_by_scikit_learns_cosine():
    texts = random_texts(200, 100)
    theirs = TfidfVectorizer(sublinear_tf=True).fit_transform(texts)
    cosines = (theirs @ theirs.T).toarray() - 2 * np.eye(200)
    vectors = measures.word_vectors(pl.Series(texts))
    pairs = measures.candidates(vectors, 5)
    assert pairs.exact
    np.testing.assert_allclose(measures.products(vectors, pairs), -np.sort(-cosines)[:, :5].ravel(), atol=1e-5)


def test_attributes_overlap_by_value_within_a_column():
    genres, brands = pl.Series(["Drama|Crime", "crime ; War", None]), pl.Series(["Acme", "ACME", "Drama"])
    pairs = measures.Candidates(np.array([0, 0]), np.array([1, 2]), exact=True)
    assert measures.jaccard(measures.attribute_sets([genres, brands]), pairs).tolist() == [2 / 4, 0]


def test_the_result_is_the_centroid_of_the_clipped_conclusions():
    rules = """text high = 0 1 1
        similarity low = 0 0 0.6
        similarity high = 0.6 0.6 1 1  # a box
        IF text is high THEN similarity is high
        if text is not high then similarity is low"""
    # At 0.5: a trapezoid of area 0.225 and moment 0.0525, and a box of area 0.2 centred on 0.8.
    assert similarity(rules, text=[0, 0.5, 1]) == pytest.approx([0.2, (0.0525 + 0.16) / 0.425, 0.8], abs=0.004)


def test_by_default_more_shared_words_never_rank_lower():
    cosines = np.linspace(0, 1, 200, dtype=np.float32)
    assert (np.diff(Rules.parse(DEFAULT_RULES).given(("text",)).similarity({"text": cosines})) > 0).all()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("if text is huge then similarity is low", "no term 'text huge'"),
        ("colour red = 0 0 1", "the measures are"),
        ("text odd = 0.5 0.2 1", "rising from 0 to 1"),
        ("text odd = 0 nan 1", "three or four numbers"),
        ("similarity thin = 0.5 0.5 0.5", "0.02 wide"),
        ("if text is low or text is high then similarity is low", "write 'text low"),
        ("if similarity is low then similarity is low", "write 'text low"),
    ],
)
def test_a_wrong_rule_is_refused_with_its_line(line, message):
    with pytest.raises(BadInput, match=f"Line {DEFAULT_RULES.count(chr(10)) + 1} .*{message}"):
        Rules.parse(DEFAULT_RULES + line)


def test_a_shared_attribute_decides_between_equal_texts_as_the_rules_say():
    items = catalogue("oak table", "oak chair", "oak shelf", brand=["a", "b", "a"])
    config = CONFIG.model_copy(update={"attribute": ("brand",)})
    assert neighbours(fit(items, config)) == ["I2", "I1"]
    swapped = DEFAULT_RULES.replace("is alike", "is @").replace("is different", "is alike").replace("@", "different")
    assert neighbours(fit(items, config.model_copy(update={"rules": swapped}))) == ["I1", "I2"]


def test_opposed_sentiment_ranks_lower_unless_switched_off():
    items = catalogue("hotel review: wonderful", "hotel review: horrible", "hotel review: excellent")
    assert neighbours(fit(items, CONFIG)) == ["I2", "I1"]
    assert neighbours(fit(items, CONFIG.model_copy(update={"polarity": False}))) == ["I1", "I2"]


def test_markup_is_no_word_and_unspaced_scripts_have_words():
    model = fit(catalogue("<div>红色的茶杯</div>", "<div>lamp&nbsp;</div>", "蓝色茶杯", None), CONFIG)
    assert neighbours(model) == ["I2"]
    assert model.report.without_neighbours == 2


def test_offers_come_from_the_cart_the_views_or_else_the_purchases():
    scorer = fit(catalogue("red mug", "blue mug", "oak desk", "pine desk"), CONFIG).scorer
    scorer = Scorer.load(Saved.from_bytes(scorer.save().to_bytes()))

    def offers(**shopper):
        return [(offer.item, *offer.because) for offer in islice(scorer.offers(Shopper(**shopper)), 9)]

    assert offers(cart=["i0"], views=["i2"]) == [("I1", "I0"), ("I3", "I2")]
    assert offers(purchases=[("i3", 5.0)]) == [("I2", "I3")]
    assert offers(cart=["i0", "i1"]) == offers(viewing="nope") == []


def test_an_item_with_many_rows_takes_its_commonest_text():
    rows = pl.DataFrame(
        {"id": ["I0", "i0 ", "I0", "I1", "I2", None], "text": ["desk", "mug", "mug", "mug", "desk", "mug"]}
    )
    model = fit(rows, CONFIG)
    assert neighbours(model) == ["I1"]
    assert (model.report.items, model.report.repeated_rows, model.report.rows_without_id) == (3, 2, 1)


def test_precision_counts_neighbours_of_the_same_story():
    items = catalogue("red mug", "blue mug", "oak desk", "pine desk", story=["a", "a", "b", "a"])
    precision = fit(items, CONFIG.model_copy(update={"truth": "story"})).report.precision
    assert (precision.items, precision.cosine.value) == (3, pytest.approx((1 / 2 + 1 / 2 + 0) / 3))


@pytest.mark.parametrize("texts", [(), ("mug",), ("mug", "desk"), ("", None)])
def test_a_catalogue_without_shared_words_is_no_signal(texts):
    with pytest.raises(NoSignal, match="share a word"):
        fit(catalogue(*texts).cast(pl.String), CONFIG)


def test_memory_is_far_below_items_squared_when_all_share_a_word(monkeypatch):
    monkeypatch.setattr(measures, "MIN_PRODUCTS", 0)
    monkeypatch.setattr(measures, "PRODUCTS_PER_ITEM", 500)
    texts = [f"acme {text}" for text in random_texts(20_000, 30_000)]
    fit(catalogue("mug", "mug"), CONFIG)
    tracemalloc.start()
    model = fit(catalogue(*texts, texts[0]), CONFIG.model_copy(update={"polarity": False}))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 20_000**2 / 2
    assert not model.report.exact
    assert neighbours(model)[0] == "I20000"


def test_attributes_rank_items_whose_text_is_the_same():
    items = catalogue(*["baked beans"] * 4, brand=["a", "b", "a", "a"], size=["1 lb", "2 lb", "2 lb", "1 lb"])
    assert neighbours(fit(items, CONFIG.model_copy(update={"attribute": ("brand", "size")}))) == ["I3", "I2", "I1"]


def test_a_close_match_of_one_item_in_the_cart_beats_a_faint_match_of_all():
    texts = ["red tea mug", "blue oak desk", "green wool scarf", "red tea mug large", "red blue green paint set box"]
    assert neighbours(fit(catalogue(*texts), CONFIG), cart=["i0", "i1", "i2"]) == ["I3", "I4"]


def test_orders_turn_similarity_into_the_chance_of_a_sale():
    """One order in four has both of a pair, and half of those are caught with one item still to come."""
    items = catalogue(*(f"{kind} kind{pair}" for pair in range(20) for kind in (f"a{pair}", f"b{pair}")))
    orders = [[f"I{number % 20 * 2}", *[f"I{number % 20 * 2 + 1}"] * (number // 20 % 4 == 0)] for number in range(1600)]
    model = fit(items, CONFIG, orders=orders)
    assert model.offers("I0")[0].score == pytest.approx((1 / 8) / (1 - 1 / 8), abs=0.03)
    assert model.report.calibration.bins[0].bought.value == pytest.approx(1 / 7, abs=0.03)
    assert fit(items, CONFIG).offers("I0")[0].score < 0.05
