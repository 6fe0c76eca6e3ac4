"""Reads the journal as a propensity version would learn from it, and compares that with what it did learn from."""

from datetime import datetime, timedelta

import polars as pl

from penchant.domain.drift import Drift
from penchant.storage import training_queries
from penchant.training.propensity import passed_over
from penchant.training.propensity.options import Options
from penchant.training.sent import inputs_of
from penchant.training.sessions import Outcome, all_represented, first_decisions, gather, with_outcomes
from penchant.training.stored import Stored
from penchant_models.drift.measure import Settled, measure
from penchant_models.drift.report import MIN_SESSIONS, DriftReport
from penchant_models.errors import Option
from penchant_models.propensity import PropensityReport, Scorer
from penchant_models.propensity.columns import read_features

MOST_SESSIONS = 50_000
_LATEST_DECISIONS = 5_000


def compare(model: Stored[PropensityReport, Scorer], now: datetime, days: float, before: Drift | None) -> DriftReport:
    """Sessions are scored afresh, so that those from before the version went live count too."""
    options, schema = Options.model_validate(model.origin.options), model.scorer.schema
    since = now - timedelta(days=days)
    sessions, _ = first_decisions(model.database, since, now, options.placement, MOST_SESSIONS)
    latest = gather(model.database, training_queries.latest_decisions(since, _LATEST_DECISIONS))
    sent = [column.name for column in read_features(schema, inputs_of(schema, latest["features"])) if column.count()]
    settled, notes = _settled(model, options, now, days, reported=bool(before and before.conversion))
    inputs, ongoing = inputs_of(schema, sessions["features"]), bool(before and before.since)
    report = measure(model.scorer, model.report, inputs, settled, sent_later=sent, ongoing=ongoing)
    if late := [feature.name for feature in report.features if feature.missing.live == 1 and feature.name in sent]:
        notes.append(
            f"Pages send {', '.join(late)} only after a session's first decision. Train with {Option('placement')}."
        )
    return report.model_copy(update={"notes": (*report.notes, *notes)}) if report.features else report


def _settled(
    model: Stored[PropensityReport, Scorer], options: Options, now: datetime, days: float, *, reported: bool
) -> tuple[Settled | None, list[str]]:
    """An outcome that has never been `reported` is not set up. One that has, and stops, is a fall to zero."""
    window, outcome = timedelta(hours=options.window_hours), Outcome.of(options, options.target, options.offer)
    since = now - window - timedelta(days=days)
    sessions, _ = first_decisions(model.database, since, now - window, options.placement, MOST_SESSIONS)
    sessions = with_outcomes(model.database, sessions, since, outcome, window)
    if options.with_targeted:
        sessions = sessions.with_columns(weight=pl.lit(1.0))
    untargeted = sessions.filter(pl.col("weight") > 0)
    if len(untargeted) < MIN_SESSIONS:
        return None, [f"Conversion needs {MIN_SESSIONS} untargeted sessions older than {options.window_hours:g} hours."]
    if not (reported or sessions["bought"].any()):
        return None, [f"Conversion is not compared, since no session has the outcome: {outcome.describe()}."]
    if not all_represented(sessions["weight"]):
        return None, ["Conversion is not compared, since too few were held back to stand for the targeted sessions."]
    untargeted, _ = passed_over.corrected(model, untargeted)
    inputs = inputs_of(model.scorer.schema, untargeted["features"])
    return Settled(inputs, untargeted["bought"].to_numpy(), untargeted["weight"].to_numpy()), []
