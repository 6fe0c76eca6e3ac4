from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pytest

from penchant_models.values import as_category, as_day, as_number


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
