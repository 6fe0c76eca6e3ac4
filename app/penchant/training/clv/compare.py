"""Two versions are compared by how well they say which customers will buy."""

import numpy as np
import polars as pl

from penchant.storage.lifetime import values_of
from penchant.training.clv.options import Options
from penchant.training.clv.train import train
from penchant.training.comparison import Comparison
from penchant.training.run import Run
from penchant.training.stored import Stored
from penchant.training.trial import hold_trial
from penchant_models.errors import NoSignal

_FORECAST = ("customer_id", "expected_purchases")


def compare(run: Run[Options], live: Stored) -> Comparison:
    """Horizons differ from the days at hand, so each forecast is scaled to the number of purchases that were made."""
    if run.options.model == "subscription":
        raise NoSignal("A list of subscriptions does not show which renewals it has seen.")
    trial = hold_trial(run, live, train, holdout=False, holdout_from=None, as_of=None)
    new = pl.concat(frame.select(_FORECAST) for _, frame in trial.stand_in.tables)
    old = pl.concat(live.select(values_of(live.version.id, *_FORECAST)))
    made = trial.later.group_by(customer_id="customer").agg(made=pl.col("date").dt.date().n_unique())
    both = new.join(old, "customer_id", "full", coalesce=True, suffix="_live").join(made, "customer_id", "left")
    forecast, live_forecast, actual = both.sort("customer_id").drop("customer_id").fill_null(0).to_numpy().T
    if not actual.any():
        raise NoSignal("No customer whom either knows has bought since.")
    errors, live_errors = ((f * actual.sum() / (f.sum() or 1) - actual) ** 2 for f in (forecast, live_forecast))
    return Comparison.of(
        "squared error", "customers' purchases", live_errors, live_errors - errors, np.arange(len(both))
    )
