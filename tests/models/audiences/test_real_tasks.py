"""Found audiences against the propensity model that they stand in for, on five public tasks."""

import numpy as np
import polars as pl
from sklearn.model_selection import train_test_split

from penchant_models.audiences.config import SearchConfig
from penchant_models.audiences.labelled import Labelled
from penchant_models.audiences.search import find
from penchant_models.propensity.config import PropensityConfig
from penchant_models.propensity.fit import fit

WANTS = ["wants_extra_baggage", "wants_preferred_seat", "wants_in_flight_meals"]


def trained_rows(frame, target):
    train, test = train_test_split(np.arange(len(frame)), test_size=0.3, stratify=frame[target], random_state=42)
    rows = fit(frame[train], PropensityConfig(target=target), test=frame[test]).rows
    return Labelled(rows["features"].struct.unnest(), rows["outcome"], rows["split"] == "held_out", None, rows["score"])


def test_audiences_keep_most_of_the_lift_and_land_on_the_reach(airline, real_data):
    shoppers = pl.read_csv(real_data("online_shoppers.csv"), separator=";", infer_schema_length=None)
    tasks = [trained_rows(airline.drop({*WANTS, "booking_complete"} - {target}), target) for target in WANTS]
    tasks += [trained_rows(airline, "booking_complete"), trained_rows(shoppers.drop("PageValues"), "Revenue")]
    for reach, share in [(0.1, 0.9), (0.2, 0.85)]:
        found = [find(rows, SearchConfig(reach=reach)) for rows in tasks]
        assert np.mean([audience.lift_kept for audience in found]) >= share
        assert max(abs(audience.reach - reach) for audience in found) <= 0.015
