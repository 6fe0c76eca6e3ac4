from datetime import date, datetime
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from penchant_models.frames import as_ids
from penchant_models.values import as_category, as_day, as_id, as_number, fold, item_key


@pytest.mark.parametrize("value", [1, 1.0, True, " 1 ", "+1.", ".1e1", "Yes", "TRUE", np.int8(1), Decimal("1.00")])
def test_a_number_has_many_spellings(value):
    assert as_number(value) == 1


@pytest.mark.parametrize("value", [None, "", " NULL", "NA", "n/a", "-", float("nan"), np.float32("nan")])
def test_a_missing_number_has_many_spellings(value):
    assert as_number(value) is None


@pytest.mark.parametrize(
    "value", ["1,5", "1_000", "inf", "1e999", float("inf"), 10**400, "0x10", [1], date(2027, 1, 1)]
)
def test_anything_else_is_no_number(value):
    with pytest.raises(ValueError, match="not a number"):
        as_number(value)


@pytest.mark.parametrize(
    ("value", "level"),
    [(" Web ", "web"), (2.0, "2"), ("2.00", "2"), ("007", "007"), ("NA", "na"), (None, None), (float("nan"), None)],
)
def test_a_level_ignores_case_spaces_and_a_zero_fraction(value, level):
    assert as_category(value) == level


def test_a_day_is_a_date_or_iso_text():
    days = {as_day(value) for value in (date(2027, 3, 4), datetime.fromisoformat("2027-03-04T23:59"), " 2027-03-04")}
    assert days == {date(2027, 3, 4).toordinal()}
    with pytest.raises(ValueError, match="not a date"):
        as_day("3/4/2027")


@pytest.mark.parametrize(
    ("written", "spelled"),
    [
        *(("17850.0", "17850"), ("17850,00", "17850"), ("1e+05", "100000"), ('="00123"', "00123"), (" C-1\xa0", "C-1")),
        *(("Zu\u0308rich", "Zürich"), ("1.10", "1.10"), ("v2.0", "v2.0"), ("007", "007"), (" ", "")),
    ],
)
def test_an_id_has_one_spelling(written, spelled):
    assert as_id(written) == spelled


@given(st.lists(st.text('01.,e+-=" \xa0\x1cu\u0308\u212b', max_size=6) | st.sampled_from(["1.0", "2e+03", "7"])))
def test_a_column_of_ids_is_spelled_as_each_id_alone(texts):
    ids = [as_id(text) for text in texts]
    assert as_ids(pl.Series(texts, dtype=pl.String)).fill_null("").to_list() == ids
    assert [as_id(one) for one in ids] == ids
    assert [item_key(text) for text in texts] == [fold(one) for one in ids]
