import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from penchant_models.items import commonest, encode, encode_items
from penchant_models.values import fold


@given(st.lists(st.none() | st.text("aAİẞΣς 1\t\u00a0", max_size=3), max_size=30))
def test_items_are_told_apart_as_the_scalar_fold_tells_them(texts):
    items = encode_items(pl.Series(texts, dtype=pl.String))
    expected = [(text and fold(text)) or None for text in texts]
    assert [None if code < 0 else items.ids[int(code)] for code in items.codes] == expected
    assert items.ids.to_list() == sorted(set(expected) - {None})


def test_an_item_is_shown_in_its_commonest_spelling_whatever_the_row_order():
    texts = ["crisps", "Crisps ", "Crisps", " Crisps", "crisps", "tea", "TEA"]
    for rows in (texts, texts[::-1]):
        assert encode_items(pl.Series(rows)).spellings.to_list() == ["Crisps", "TEA"]


def test_ids_keep_their_zeros_and_lose_their_padding():
    codes, ids = encode(pl.Series(["007", "7", " 7", None, "", "007"]))
    assert (codes.tolist(), ids.to_list()) == ([0, 1, 1, -1, -1, 0], ["007", "7"])
    assert encode(pl.Series([17850.0, float("nan"), None]))[1].to_list() == ["17850"]


def test_codes_stay_right_while_the_table_grows():
    numbers = np.random.default_rng(0).integers(300_000, size=400_000)
    codes, ids = encode(pl.Series(numbers))
    assert len(ids) == len(set(numbers.tolist()))
    assert (ids.cast(pl.Int64).to_numpy()[codes] == numbers).all()


def test_a_code_gets_the_label_of_most_of_its_rows():
    labels = pl.Series(["damaged", "Mug", "Mug ", None, "stray"])
    assert commonest(np.array([0, 0, 0, 1, -1], np.int32), labels, 3).to_list() == ["Mug", None, None]
