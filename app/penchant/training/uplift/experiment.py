"""A Penchant test as a table: each visitor's features at first exposure, their arm, and what they then did."""

import polars as pl

from penchant.domain.errors import Conflict
from penchant.domain.experiments import TEST, Metric
from penchant.storage import experiments, first_exposures
from penchant.storage.frames import select_frames
from penchant.training.experiment_bounds import bound, reported
from penchant.training.journal import Journalled
from penchant.training.run import Run
from penchant.training.sent import as_texts, likely_kind, shares_sent, typed
from penchant.training.uplift.options import Options
from penchant_models.errors import BadInput, NoSignal, Option
from penchant_models.experiments.screening import without
from penchant_models.uplift.study import sampled
from penchant_models.values import fold

ARM, CUSTOMER = "experiment.arm", "journal.customer_id"
MAX_FEATURES, LEAST_SHARE_SENT = 200, 0.01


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
        measuring = experiment.changed(metric=name)
        bounds, _, left_out, doubt = bound(connection, measuring, TEST, start, end)
        outcomes = reported(connection, measuring, TEST, start, end, bounds.enrolling).filter(type=metric.event_type)
    if doubt:
        raise NoSignal(doubt)
    run.notes += [each.describe() for each in left_out]
    totals = (
        without(outcomes, list(bounds.reporting.get(metric.event_type, [])))
        .group_by("visitor_id")
        .agg(total=pl.sum(metric.measure))
    )
    enrolled = select_frames(run.database, first_exposures.visitors(experiment, end, bounds.enrolling))
    visitors = sampled(enrolled, options.seed, run.notes)
    if visitors.is_empty():
        raise NoSignal(f"The journal has no decision that enrolled a visitor in {experiment.name}.")
    visitors = visitors.unique("visitor_id").join(totals, "visitor_id", "left").sort("visitor_id")
    run.notes.append(f"Read {len(visitors):,} visitors of {experiment.name}, as they were at their first exposure.")

    total = visitors["total"].fill_null(0)
    own = {ARM: arms.gather(visitors["arm"]), name: total > 0 if metric.measure == "any" else total}
    own[CUSTOMER] = visitors["customer_id"]
    sent = [each for each, share in shares_sent(visitors["features"]).items() if share >= LEAST_SHARE_SENT]
    # Polars would read * and ^...$ as patterns.
    usable = [each for each in sent if each not in {"*", *map(fold, own)} and not each.startswith("^")][:MAX_FEATURES]
    features = {
        each: typed(texts, likely_kind(texts)) for each, texts in as_texts(visitors["features"], usable).items()
    }
    settings = {"arm": ARM, "control": options.control or arms[0], "metric": name, "id": CUSTOMER, "probability": None}
    is_inverted = experiment.lower_is_better and name == experiment.metric
    value = -abs(options.value) if is_inverted else options.value
    return Journalled(pl.DataFrame(own | features), {**settings, "value": value})
