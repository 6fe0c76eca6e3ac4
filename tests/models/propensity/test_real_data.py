"""The five public tasks against tuned XGBoost on the same split, and the hotel file's leaks."""

import numpy as np
import polars as pl
import pytest
from sklearn.model_selection import train_test_split

from penchant_models.errors import BadInput
from penchant_models.propensity.config import PropensityConfig
from penchant_models.propensity.dataset import prepare
from penchant_models.propensity.fit import fit

EXTRAS = ["wants_extra_baggage", "wants_preferred_seat", "wants_in_flight_meals", "booking_complete"]


@pytest.mark.parametrize(
    ("target", "tuned_auc", "allowed"),
    [*zip(EXTRAS, [0.740, 0.624, 0.649, 0.784], [0.005] * 4, strict=True), ("Revenue", 0.768, 0.01)],
)
def test_defaults_match_tuned_xgboost_and_are_calibrated(real_data, target, tuned_auc, allowed):
    if target == "Revenue":
        data = pl.read_csv(real_data("online_shoppers.csv"), separator=";", infer_schema_length=None).drop("PageValues")
    else:
        data = pl.read_csv(real_data("airline_bookings.csv"), encoding="latin-1")
        data = data.drop(set(EXTRAS) - {target}) if target.startswith("wants") else data
    train, test = train_test_split(np.arange(len(data)), test_size=0.3, stratify=data[target], random_state=42)
    report = fit(data[train], PropensityConfig(target=target), test=data[test]).report

    assert report.left_out == {}
    assert report.quality.auc.value >= tuned_auc - allowed
    assert report.quality.calibration_error.value <= 0.02
    assert report.shap_error < 1e-5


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
