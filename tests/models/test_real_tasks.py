"""Five public tasks: each model against tuned XGBoost on the same split, and found audiences against the model."""

import numpy as np
import polars as pl
import pytest
from sklearn.model_selection import train_test_split

from penchant_models.audiences.config import SearchConfig
from penchant_models.audiences.labelled import Labelled
from penchant_models.audiences.search import find
from penchant_models.propensity.config import PropensityConfig
from penchant_models.propensity.fit import fit

EXTRAS = ["wants_extra_baggage", "wants_preferred_seat", "wants_in_flight_meals", "booking_complete"]


@pytest.fixture(scope="module")
def models(real_data):
    airline = pl.read_csv(real_data("airline_bookings.csv"), encoding="latin-1")
    shoppers = pl.read_csv(real_data("online_shoppers.csv"), separator=";", infer_schema_length=None)
    tasks = {target: airline.drop(set(EXTRAS) - {target}) for target in EXTRAS[:3]}
    tasks |= {"booking_complete": airline, "Revenue": shoppers.drop("PageValues")}
    return {target: fitted(data, target) for target, data in tasks.items()}


def fitted(data, target):
    train, test = train_test_split(np.arange(len(data)), test_size=0.3, stratify=data[target], random_state=42)
    return fit(data[train], PropensityConfig(target=target), test=data[test])


@pytest.mark.parametrize(
    ("target", "tuned_auc"), [*zip(EXTRAS, [0.740, 0.624, 0.649, 0.784], strict=True), ("Revenue", 0.768)]
)
def test_defaults_match_tuned_xgboost_and_are_calibrated(models, target, tuned_auc):
    """The pinned XGBoost reaches every figure. Other versions draw other columns, which moves an AUC by about 0.001."""
    report = models[target].report
    assert report.left_out == {}
    assert report.quality.auc.value >= tuned_auc - 0.002
    assert report.quality.calibration_error.value <= 0.02
    assert report.shap_error < 1e-5


@pytest.mark.parametrize(("reach", "share"), [(0.1, 0.87), (0.2, 0.85)])
def test_audiences_keep_most_of_the_lift_and_land_on_the_reach(models, reach, share):
    """The trees differ between versions of XGBoost. From 3.1 to 3.4, the mean share kept at 10% is 0.90 to 0.93."""
    found = []
    for rows in (model.rows for model in models.values()):
        held_out = rows["split"] == "held_out"
        labelled = Labelled(rows["features"].struct.unnest(), rows["outcome"], held_out, None, rows["score"])
        found.append(find(labelled, SearchConfig(reach=reach)))
    assert np.mean([audience.lift_kept for audience in found]) >= share
    assert min(audience.lift_kept for audience in found) >= 0.7
    assert max(abs(audience.reach - reach) for audience in found) <= 0.015
