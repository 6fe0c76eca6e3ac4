"""Planning a test from stated figures, a history file, the journal or an audience."""

from datetime import UTC, datetime, time, timedelta

from pydantic import Field

from penchant.domain.experiments import Metric
from penchant.domain.names import Name
from penchant.domain.placements import Audience
from penchant.domain.reading import ReadOptions
from penchant.operations import site
from penchant.operations.audience_models import models_for
from penchant.operations.experiments import metrics
from penchant.operations.installation import Installation
from penchant.storage import visits
from penchant_models.errors import BadInput, Option
from penchant_models.experiments.config import PLANNED_WEEKS, AnalysisConfig, HistoryColumns, HistoryConfig, PlanConfig
from penchant_models.experiments.report import Analysis, History, Plan


class Planning(HistoryColumns, PlanConfig):
    placement: Name | None = Field(None, title="NAME")
    """Take the baseline and the traffic from this placement's last eight weeks in the journal."""
    audience: Name | None = Field(None, title="NAME")
    """Plan for this audience alone."""
    model: Name | None = Field(None, title="NAME")
    """The propensity model whose held-out rows give the audience's reach and rate, in place of the journal."""


def analyze(installation: Installation, data: str, reading: ReadOptions, config: AnalysisConfig) -> Analysis:
    """For the server's pool, which gives every operation an installation."""
    from penchant.operations.experiments import files

    return files.analyze(data, reading, config)


def plan(
    installation: Installation, options: Planning, data: str | None = None, reading: ReadOptions | None = None
) -> Plan:
    audience = site.audience(installation, options.audience) if options.audience else None
    if data is not None:
        from penchant.operations.experiments import files

        if audience and options.daily_visitors:
            raise BadInput(
                f"The history gives the audience's traffic, so leave out {Option('daily_visitors')}.", "audience"
            )
        history, notes = files.summarise(data, reading or ReadOptions(), options, options.unit, audience)
        return _plan(options, history, notes)
    options = _with_metric(installation, options)
    if not (audience or options.placement):
        return _plan(options, None, [])
    has_reach = audience and (options.model or (options.daily_visitors and models_for(installation, audience)))
    if audience and has_reach and (options.baseline or _counts_buyers(options)):
        return _from_model(installation, options, audience)
    if journal := _journal_history(installation, options):
        return _from_journal(installation, options, journal)
    if audience:
        return _from_model(installation, options, audience)
    if options.baseline:
        return _plan(options, None, ["The journal has too few days to give the traffic."])
    raise BadInput(
        f"The journal has fewer than three whole days of visitors on {options.placement!r}. "
        f"Give {Option('baseline')} and "
        f"{Option('daily_visitors')}, or a history file.",
        "placement",
    )


def _with_metric(installation: Installation, options: Planning) -> Planning:
    """The options with their metric spelled out. It says whether the baseline is a rate or a mean."""
    if options.unit == "day":
        return options
    name = (options.metric or ("revenue" if options.sd else "conversion")).strip().lower()
    with installation.database.read() as connection:
        metrics.refuse_if_misspelt(connection, name, "metric")
    if options.sd and Metric.named(name).measure == "any":
        raise BadInput(f"The metric {name} is a rate, so leave out its standard deviation ({Option('sd')}).", "sd")
    return options.model_copy(update={"metric": name})


def _counts_buyers(options: Planning) -> bool:
    """Whether the metric is the one thing that a propensity model's rows can tell."""
    return Metric.named(options.metric or "conversion") == Metric.named("conversion")


def _plan(options: Planning, history: History | None, notes: list[str]) -> Plan:
    from penchant_models.experiments.plan import plan

    is_mean = history is None and options.metric and Metric.named(options.metric).measure != "any"
    if is_mean and options.baseline and not options.sd:
        raise BadInput(
            f"The metric {options.metric} is an amount, so its mean of {options.baseline:g} needs its standard "
            f"deviation ({Option('sd')}) per {options.unit}.",
            "sd",
        )
    return plan(options, history).model_copy(update={"notes": notes})


def _from_journal(installation: Installation, options: Planning, journal: History) -> Plan:
    notes = ["The baseline and the traffic are the journal's, where they are not given."]
    if options.audience and options.daily_visitors:
        with installation.database.read() as connection:
            reach = visits.reach(connection, options.placement, options.audience) or 1
        options = options.model_copy(update={"daily_visitors": options.daily_visitors * reach})
        notes.append(f"In the journal, {options.audience} is {reach:.1%} of visitors.")
    return _plan(options, journal, notes)


def _from_model(installation: Installation, options: Planning, audience: Audience) -> Plan:
    from penchant.operations import audience_search

    if not (options.baseline or _counts_buyers(options)):
        spread = "" if Metric.named(options.metric or "").measure == "any" else f" and {Option('sd')}"
        raise BadInput(
            f"The journal has too few days of {audience.name} to tell its {options.metric}, and a model knows only who "
            f"buys. Give {Option('baseline')}{spread}.",
            "baseline",
        )
    model = options.model or audience.model or _own_model(installation, audience)
    measured = audience_search.measure(installation, model, audience.rule)
    if not (measured.reach and (options.baseline or measured.rate)):
        raise BadInput(f"Nobody in the audience {audience.name!r} bought in the held-out rows of {model}.", "audience")
    known = {
        "baseline": options.baseline or measured.rate,
        "daily_visitors": options.daily_visitors and options.daily_visitors * measured.reach,
    }
    buying = "" if options.baseline else f", and {measured.rate:.1%} of them buy"
    note = f"In the held-out rows of {model}, {audience.name} is {measured.reach:.1%} of visitors{buying}."
    return _plan(options.model_copy(update=known), None, [note])


def _own_model(installation: Installation, audience: Audience) -> str:
    names = models_for(installation, audience)
    if not names:
        raise BadInput(f"No propensity model has all that {audience.name!r} tests. Give a history file.", "model")
    if len(names) > 1 and not audience.name.startswith(names[0]):
        raise BadInput(
            f"Say whose purchases to count with {Option('model')}: one of {', '.join(sorted(names))}.", "model"
        )
    return names[0]


def _journal_history(installation: Installation, options: Planning) -> History | None:
    """Reads a plan's history from the journal's whole days (UTC), or gives None if there are too few."""
    import polars as pl

    from penchant_models.experiments.history import MIN_DAYS, summarise

    if options.unit == "day":
        raise BadInput("A test of days is planned from a history file, or from a baseline and sd.", "unit")
    if options.placement:
        site.placement(installation, options.placement)
    installation.progress("Reading the journal")
    name, days = options.metric or "conversion", 7 * PLANNED_WEEKS
    start = datetime.combine(installation.now().astimezone(UTC).date() - timedelta(days), time(), UTC)
    with installation.database.read() as connection:
        rows, one_in = visits.visitor_days(
            connection, options.placement, options.audience, Metric.named(name), start, days
        )
    frame = pl.DataFrame(list(map(tuple, rows)), {"visitor": str, "day": int, "y": float}, orient="row")
    if frame["day"].n_unique() < MIN_DAYS:
        return None
    frame = frame.with_columns(day=start.date() + pl.duration(days="day"))
    if Metric.named(name).measure != "any":
        frame = frame.group_by("visitor", "day").agg(pl.col("y").sum())
    config = HistoryConfig(date="day", metric=f"{name} in the journal", visitor="visitor")
    return _scaled(summarise(frame.rename({"y": config.metric}), config), one_in)


def _scaled(history: History, factor: int) -> History:
    windows = [window.model_copy(update={"units": (window.units or 0) * factor}) for window in history.windows]
    days = [day.model_copy(update={"visitors": (day.visitors or 0) * factor}) for day in history.days]
    return history.model_copy(update={"windows": windows, "days": days})
