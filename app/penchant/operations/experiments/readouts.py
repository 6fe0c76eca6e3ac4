"""Reading an experiment from the journal, and projecting its revenue."""

from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from pydantic import Field
from sqlalchemy import Connection

from penchant.domain.errors import Conflict
from penchant.domain.experiments import HOLDBACK, POLICY, TEST, Experiment
from penchant.domain.versions import Version
from penchant.operations import segments
from penchant.operations.installation import Installation
from penchant.storage import experiments, models, past_days, tallies, visits
from penchant_models.errors import BadInput, NoSignal, Option
from penchant_models.experiments.config import MAX_DAYS, Monitoring, ProjectionConfig
from penchant_models.experiments.projection import project as project_revenue
from penchant_models.experiments.projection import scaled
from penchant_models.experiments.report import MonitoredComparison, Projection, Readout
from penchant_models.values import fold

if TYPE_CHECKING:
    from penchant.training.experiment_bounds import Bounded

DAY = timedelta(days=1)
BREAKDOWN_KINDS = ("propensity", "clv")
_UNDER_A_DAY = (
    "It has run for under a day, and its visitors so far stand for a whole one. Give your usual daily visitors."
)


class Reading(Readout):
    """The test's readout, with what surrounds it."""

    experiment: Experiment
    holdback: Readout | None
    """The placement since the ship, against those who are held back on the old page."""
    segment_titles: dict[str, str] = Field(default_factory=dict)
    """The titles of the segments that the breakdown and a personal policy name."""


class Projecting(ProjectionConfig):
    arm: str | None = None
    """The arm to project. By default what was shipped, the winner, a personal policy, or the only new arm."""


def read(installation: Installation, name: str, model: str | None = None) -> Reading:
    """`model` is the one whose segments or value bins the breakdown goes by, in place of the main model's."""
    with installation.database.read() as connection:
        experiment, by = experiments.get(connection, name), _other_model(connection, model)
    if experiment.state == "draft":
        raise Conflict(f"The experiment {name!r} is a draft. Start it first.")
    held = experiment.shipment is not None and experiment.shipment.holdback > 0
    return Reading(
        **dict(_broken_down(installation, experiment, TEST, by)),
        experiment=experiment,
        holdback=_broken_down(installation, experiment, HOLDBACK, by) if held else None,
        segment_titles=_policy_titles(installation, experiment)
        | segments.titles(installation, by.name if by and by.kind == "propensity" else None),
    )


def _policy_titles(installation: Installation, experiment: Experiment) -> dict[str, str]:
    if not (policy := experiment.policy):
        return {}
    with installation.database.read() as connection:
        read = [name for name in models.live_names(connection, "propensity") if fold(f"segment.{name}") in policy.reads]
    return {segment: title for name in read for segment, title in segments.titles(installation, name).items()}


def _other_model(connection: Connection, name: str | None) -> Version | None:
    """The model of that name, unless it is the main one of its kind."""
    if name is None:
        return None
    version = models.find(connection, name)
    if version.kind not in BREAKDOWN_KINDS:
        raise BadInput(f"{name!r} is a {version.kind} model, which has neither segments nor value bins.", "model")
    return None if models.live_names(connection, version.kind)[:1] == [name] else version


def _broken_down(installation: Installation, experiment: Experiment, phase: int, by: Version | None) -> Readout:
    readout = read_phase(installation, experiment, phase)
    if by is None:
        return readout
    other = _from_journal(installation, experiment, phase, by)
    if experiment.period(phase)[1] and other.visitors != readout.visitors:
        raise Conflict("The test has ended and lost its visitors' rows, so only its stored breakdown is left.", "model")
    return readout.model_copy(update={"breakdown": other.breakdown})


def read_phase(installation: Installation, experiment: Experiment, phase: int) -> Readout:
    """The readout of a phase that has ended is stored, so that pruning the journal cannot change it."""
    with installation.database.read() as connection:
        if final := experiments.final_readout(connection, experiment, phase):
            return Readout.model_validate_json(final)
    readout = _from_journal(installation, experiment, phase)
    if experiment.period(phase)[1] is not None:
        with installation.database.write() as connection:
            experiments.keep_readout(connection, experiment, phase, readout.model_dump_json())
    return readout


def _from_journal(installation: Installation, experiment: Experiment, phase: int, by: Version | None = None) -> Readout:
    from penchant.training import experiment_traffic
    from penchant_models.experiments import adaptive_readout
    from penchant_models.experiments.verdicts import guarded

    start, ended_at = experiment.period(phase)
    installation.progress("Taking the final readout" if ended_at else "Reading the journal")
    latest = experiment.planned_end if phase == TEST and experiment.planned_end else start + MAX_DAYS * DAY
    end = max(min(ended_at or installation.now(), latest), start)
    if phase == TEST and experiment.adapts:
        run, bounded, _ = experiment_traffic.read(installation.database, experiment, end, by)
        found = adaptive_readout.read(run, experiment)
    else:
        found, bounded = _of_fixed_split(installation, experiment, phase, end, by)
    if phase == TEST and experiment.learned:
        found = guarded(found, experiment.learned.stopped, -1 if experiment.lower_is_better else 1)
    return _with_policy(found).model_copy(update={"capped": bounded.capped, "left_out": bounded.left_out})


def _with_policy(readout: Readout) -> Readout:
    """A personal policy that has been shown to beat every single arm is the winner."""
    personalising = readout.adapting and readout.adapting.personalising
    if not (readout.verdict and personalising and personalising.pays):
        return readout
    reason = f"Giving each visitor their own arm beats every single arm on {readout.metric}."
    return readout.model_copy(update={"verdict": "ship", "winner": POLICY, "reason": reason})


def _of_fixed_split(
    installation: Installation, experiment: Experiment, phase: int, end: datetime, by: Version | None
) -> "tuple[Readout, Bounded]":
    from penchant.training.experiment_bounds import bound
    from penchant_models.experiments import readout
    from penchant_models.experiments.sample_ratio import expected_weights

    (start, ended_at), openings = experiment.period(phase), experiment.openings(phase)
    with installation.database.read() as connection:
        bounds = (bounded := bound(connection, experiment, phase, start, end)).bounds
        # Buckets matter only if they opened at different times.
        by_bucket = tallies.visitors_by_bucket(connection, experiment, phase, end, bounds) if openings[1:] else {}
        cells = tallies.cells(connection, experiment, phase, start, end, bounds, by=by) if by else None
    if cells is None:
        cells = past_days.cells(installation.database, experiment, phase, start, end, bounds)
    positions = list(openings[0])
    tally = readout.Tally(
        arms=[experiment.sides[position].name for position in positions],
        weights=expected_weights([list(bands.values()) for bands in openings], by_bucket),
        metrics=experiment.metrics,
        cells=[cell._replace(arm=positions.index(cell.arm)) for cell in cells],
        elapsed_days=(end - start) / DAY,
        ended=ended_at is not None,
        doubt=bounded.doubt,
        pars=[(arm.cost - experiment.arms[0].cost) / experiment.worth for arm in experiment.arms[1:]] * (phase == TEST),
    )
    return readout.read(tally, experiment if phase == TEST else _open_ended(installation, experiment)), bounded


def _open_ended(installation: Installation, experiment: Experiment) -> Monitoring:
    """A holdback has no planned end. It is tightest at a few times the size of the test."""
    tested = sum(read_phase(installation, experiment, TEST).visitors.values())
    expected = max(4 * tested, experiment.expected_visitors)
    return Monitoring(alpha=experiment.alpha, lower_is_better=experiment.lower_is_better, expected_visitors=expected)


def project(installation: Installation, name: str, options: Projecting) -> Projection:
    return projected(installation, read(installation, name), options)


def projected(installation: Installation, reading: Reading, options: Projecting) -> Projection:
    """From the holdback once its interval is at most twice as wide as the test's; until then, from the test."""
    experiment, arm = reading.experiment, options.arm or obvious_arm(reading)
    now, reach = installation.now(), _reach(installation, experiment)
    if options.daily_visitors:
        if not reach:
            raise BadInput(
                f"The journal does not tell what share of the page's visitors are in {experiment.audience}. "
                f"Leave out {Option('daily_visitors')} to go by those whom the test saw.",
                "daily_visitors",
            )
        options = options.model_copy(update={"daily_visitors": options.daily_visitors * reach})
    if reading.verdict is None:
        raise NoSignal(reading.reason)
    tested = _revenue(reading, arm)
    held = _revenue(reading.holdback, arm) if reading.holdback and reading.holdback.verdict else None

    def from_phase(phase: int, readout: Readout, revenue: MonitoredComparison) -> Projection:
        start, ended_at = experiment.period(phase)
        is_young = (ended_at or now) - start < DAY and not options.daily_visitors
        visitors = _daily_visitors(experiment, phase, readout, now)
        projection = project_revenue(revenue, visitors, options, "test" if phase == TEST else "holdback")
        return projection.model_copy(update={"notes": [_UNDER_A_DAY] if is_young else [], "reach": reach})

    if reading.holdback and held and held.difference is not None:
        measured = from_phase(HOLDBACK, reading.holdback, held)
        extras = {
            "earned": scaled(measured.per_visitor, held.visitors),
            "test_effect_left": held.difference / tested.difference if tested and tested.difference else None,
        }
        too_wide = tested and _width(held) > 2 * _width(tested)
        return (from_phase(TEST, reading, tested) if tested and too_wide else measured).model_copy(update=extras)
    if tested:
        return from_phase(TEST, reading, tested)
    if arm == POLICY and experiment.policy:
        raise NoSignal("There are too few purchases to say what the personal policy is worth.")
    arms = ", ".join(comparison.arm for comparison in reading.comparisons)
    raise BadInput(f"Name the arm to project, one of: {arms}.", "arm")


def _reach(installation: Installation, experiment: Experiment) -> float | None:
    if experiment.audience is None:
        return 1
    with installation.database.read() as connection:
        return visits.reach(connection, experiment.placement, experiment.audience) or None


def _width(comparison: MonitoredComparison) -> float:
    return float("inf") if comparison.high is None or comparison.low is None else comparison.high - comparison.low


def obvious_arm(reading: Reading) -> str | None:
    if reading.experiment.shipment:
        return reading.experiment.shipment.winner
    if reading.experiment.policy and not reading.winner:
        return POLICY
    only, *more = reading.comparisons
    return reading.winner if more else only.arm


def _revenue(readout: Readout, arm: str | None) -> MonitoredComparison | None:
    of_revenue = [each for each in (*readout.comparisons, *readout.other_metrics) if each.metric == "revenue"]
    personalising = readout.adapting and readout.adapting.personalising
    if arm == POLICY and personalising and (gain := personalising.revenue):
        return of_revenue[0].model_copy(
            update={"arm": arm, "difference": gain.value, "low": gain.low, "high": gain.high}
        )
    return next((each for each in of_revenue if each.arm == arm), None)


def _daily_visitors(experiment: Experiment, phase: int, readout: Readout, now: datetime) -> float:
    """New visitors a day at full traffic, over the days that the readout covers.

    Less than a day counts as a whole one: a busy hour says little of the other twenty-three.
    """
    start, ended_at = experiment.period(phase)
    end = max(min(ended_at or now, start + readout.day * DAY), start + DAY)
    steps = [(step.at, step.traffic) for step in experiment.ramp] if phase == TEST else [(start, 1.0)]
    rises = zip(steps, [0.0, *(traffic for _, traffic in steps)], strict=False)
    full_days = sum((traffic - before) * max((end - at) / DAY, 0) for (at, traffic), before in rises)
    return (readout.compared + (readout.adapting.waiting if readout.adapting else 0)) / full_days
