"""A Penchant test as a table: each visitor's features at first exposure, their arm, and what they then did."""

import polars as pl

from penchant.domain.errors import Conflict
from penchant.domain.experiments import TEST, Metric
from penchant.storage import experiments, first_exposures
from penchant.storage.frames import select_frames
from penchant.training.experiment_bounds import bound
from penchant.training.experiment_traffic import chances_of, totals_of
from penchant.training.journal import Journalled
from penchant.training.run import Run
from penchant.training.sent import columns_of
from penchant.training.uplift.options import Options
from penchant_models.errors import BadInput, NoSignal, Option
from penchant_models.uplift.study import sampled
from penchant_models.values import fold

ARM, CHANCE, CUSTOMER = "experiment.arm", "experiment.chance", "journal.customer_id"


def read(run: Run[Options]) -> Journalled:
    options = run.options
    if options.experiment is None and run.forerunner:
        raise BadInput(
            f"{run.name} learned from a file, and the journal does not say who got which of its arms. Train it on a "
            "newer file of the test."
        )
    if options.experiment is None:
        raise BadInput(f"Give a test's file, or name a Penchant test with {Option('experiment')}.", "experiment")
    if run.forerunner and run.forerunner.origin.options["experiment"] != options.experiment:
        raise Conflict(
            f"The model {run.name} learned from another test. Give this one its own {Option('name')}.", "name"
        )
    with run.database.read() as connection:
        experiment = experiments.get(connection, options.experiment)
    if experiment.state == "draft":
        raise Conflict(f"The experiment {experiment.name!r} is a draft. Start it first.")
    (start, ended_at), name = experiment.period(TEST), options.metric or experiment.metric
    end, metric, arms = ended_at or run.now, Metric.named(name), pl.Series([arm.name for arm in experiment.arms])
    with run.database.read() as connection:
        bounded = bound(connection, experiment.changed(metric=name), TEST, start, end)
    if bounded.doubt:
        raise NoSignal(bounded.doubt)
    run.notes += [each.describe() for each in bounded.left_out]
    enrolled = select_frames(run.database, first_exposures.visitors(experiment, end, bounded.bounds.enrolling))
    visitors = sampled(enrolled, options.seed, run.notes)
    if visitors.is_empty():
        raise NoSignal(f"The journal has no decision that enrolled a visitor in {experiment.name}.")
    visitors = visitors.unique("visitor_id").sort("visitor_id")
    run.notes.append(f"Read {len(visitors):,} visitors of {experiment.name}, as they were at their first exposure.")

    total = pl.Series(totals_of(visitors, bounded, name))
    own = {ARM: arms.gather(visitors["arm"]), name: total > 0 if metric.measure == "any" else total}
    own[CUSTOMER] = visitors["customer_id"]
    if experiment.adapts:
        own[CHANCE] = pl.Series(chances_of(experiment, visitors["chances"])[range(len(total)), visitors["arm"]])
    features = columns_of(visitors["features"], set(map(fold, own)))
    settings = {"arm": ARM, "control": options.control or arms[0], "metric": name, "id": CUSTOMER}
    is_inverted = experiment.lower_is_better and name == experiment.metric
    weighed = {
        "value": -abs(options.value) if is_inverted else options.value,
        "probability": CHANCE if CHANCE in own else None,
    }
    return Journalled(pl.DataFrame(own | features), {**settings, **weighed})
