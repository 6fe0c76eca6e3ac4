"""Baskets in parts give what they give whole, however they are divided."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from penchant_models.baskets import itemsets
from penchant_models.baskets.config import BasketsConfig
from penchant_models.baskets.gather import gather
from penchant_models.baskets.gather_parts import gather_parts
from penchant_models.baskets.itemsets import frequent_itemsets
from penchant_models.baskets.sales import Sales
from penchant_models.baskets.weights import basket_weights
from penchant_models.parts import Parts


@pytest.fixture(autouse=True, scope="module")
def _tiny_parts():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(itemsets, "LEAST_IN_A_PART", 0.01)
        yield


def whole_and_parts(orders, config, parts=4):
    """Each order is its part, its items and its weight."""
    rows = [(order, item, weight, part) for order, (part, items, weight) in enumerate(orders) for item in sorted(items)]
    lines = pl.DataFrame(rows, ["order", "item", "weight", "part"], orient="row")
    frames = Parts.here(*(lines.filter(part=part) for part in range(parts)))
    return Sales.of(gather(lines, config)[0]), gather_parts(frames, config)[0]


@given(
    st.lists(
        st.tuples(st.integers(0, 3), st.sets(st.sampled_from("abcdefgH"), min_size=1), st.integers(0, 3)), max_size=30
    ),
    st.sampled_from([0.1, 0.25, 0.5]),
    st.sampled_from([None, 2]),
    st.sampled_from([3, 20, 1000]),
    st.sampled_from([None, "weight"]),
)
def test_the_same_itemsets_or_the_same_refusal(orders, support, length, limit, weight):
    config = BasketsConfig(order="order", item="item", weight=weight)
    whole, parts = (
        frequent_itemsets(sales, basket_weights(sales, config), support, length, limit)
        for sales in whole_and_parts([*orders, (0, "ah", 4)], config)
    )
    assert (whole is None) == (parts is None)
    if whole is not None:
        assert_frame_equal(whole.to_frame(), parts.to_frame(), check_exact=True)


def test_a_part_with_too_many_candidates_hides_no_itemset():
    """The one basket of part 0 makes all its 255 subsets candidates, and the frequent pair comes last of them."""
    orders = [(0, "abcdefyz", 1), *((1, item, 1) for item in "abcdef" * 2), (1, "yz", 1), (2, "yz", 1), (3, "yz", 1)]
    config = BasketsConfig(order="order", item="item")
    whole, parts = (frequent_itemsets(sales, None, 3 / 16, None, 9) for sales in whole_and_parts(orders, config))
    assert parts.to_frame().row(-1)[:2] == (["y", "z"], 4)
    assert_frame_equal(whole.to_frame(), parts.to_frame())


def test_hub_scores_do_not_depend_on_the_parts():
    orders = [(at // 10, {"abcde"[at % 5], "abc"[at % 3]}, 1) for at in range(30)]
    config = BasketsConfig(order="order", item="item", hits=True)
    whole, parts = (np.concatenate(basket_weights(sales, config).fetch()) for sales in whole_and_parts(orders, config))
    assert whole.min() < 0.9
    assert parts == pytest.approx(whole)
