import polars as pl
import pytest

from penchant_models.errors import BadInput
from penchant_models.lifetime.breakdown import MAX_GROUPS, break_down


def groups_by(fitted, ids, levels):
    found = break_down(fitted.values, pl.DataFrame({"id": ids, "level": levels}), customer="id", by="level")
    assert sum(group.customers for group in found.groups) == 2000
    assert sum(group.total_value for group in found.groups) == pytest.approx(fitted.report.total_value)
    return {group.name: group for group in found.groups}


def test_each_customer_is_in_one_group_however_many_rows_they_have(fitted):
    a, b, c, d, e = fitted.values["customer_id"].head(5)
    rows = [(a, "UK"), (a, "UK"), (a, None), (b, " uk"), (c, "UK"), (c, "France"), (d, "n/a"), (e, "NA"), ("?", "Peru")]
    groups = groups_by(fitted, *zip(*rows, strict=True))
    sizes = {name: group.customers for name, group in groups.items()}
    assert sizes == {"UK": 2, "NA": 1, "(several)": 1, "(blank)": 1, "(not in the file)": 1995}
    assert groups["UK"].mean_value == pytest.approx(fitted.values["clv"].head(2).mean())
    assert groups["NA"].mean_interval is None


def test_numbers_are_cut_into_fifths_in_order(fitted):
    groups = groups_by(fitted, fitted.values["customer_id"], [n % 100 for n in range(2000)])
    assert list(groups) == ["0 to under 20", "20 to under 40", "40 to under 60", "60 to under 80", "80 or more"]
    assert {group.customers for group in groups.values()} == {400}


def test_a_few_numbers_and_dates_keep_their_order(fitted):
    ids = fitted.values["customer_id"]
    assert list(groups_by(fitted, ids, [10, 2, None, 2] * 500)) == ["2", "10", "(blank)"]
    assert list(groups_by(fitted, ids, fitted.values["first_purchase"])) == ["2025", "2026"]


def test_rare_levels_are_pooled(fitted):
    groups = groups_by(fitted, fitted.values["customer_id"], fitted.values["customer_id"])
    assert (len(groups), groups["(all others)"].customers) == (MAX_GROUPS + 1, 2000 - MAX_GROUPS)


def test_a_file_about_other_ids_shows_both_kinds(fitted):
    with pytest.raises(BadInput, match=r"'7'.*'customer-0000001'"):
        groups_by(fitted, [7], ["UK"])
