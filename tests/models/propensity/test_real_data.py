"""The leaks in the public file of hotel bookings."""

import polars as pl
import pytest

from penchant_models.errors import BadInput
from penchant_models.propensity.config import PropensityConfig
from penchant_models.propensity.dataset import prepare


@pytest.fixture(scope="module")
def hotel(real_data):
    data = pl.read_csv(real_data("hotel_bookings.csv.gz"), null_values=["NULL", "NA"], infer_schema_length=None)
    return data.with_columns(pl.col("reservation_status_date").str.to_date("%m/%d/%Y"))


def test_hotel_status_and_its_date_are_neither_features_nor_the_split(hotel):
    dataset = prepare(hotel, PropensityConfig(target="is_canceled"))
    assert set(dataset.left_out) == {"reservation_status", "reservation_status_date"}
    assert "gives the outcome away" in dataset.left_out["reservation_status"]
    assert dataset.split.method == "at random, keeping duplicate rows together"


def test_hotel_status_date_is_refused_as_the_time(hotel):
    with pytest.raises(BadInput, match="set by the outcome"):
        prepare(hotel, PropensityConfig(target="is_canceled", time="reservation_status_date"))
