"""Plans, readouts, analyses and projections in words and tables."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from penchant.domain.experiments import POLICY, Arm, Experiment
from penchant.operations.experiments.allocation_summary import of_adapting
from penchant_models.crowds import PROXY_ADVICE
from penchant_models.experiments.config import PLANNED_WEEKS
from penchant_models.experiments.report import (
    Analysis,
    Comparison,
    History,
    MonitoredComparison,
    Plan,
    Projection,
    Readout,
    Slice,
)
from penchant_models.summary import Block, Facts, Grid, Note, counted, estimated, shown, with_interval

if TYPE_CHECKING:
    from penchant.operations.experiments.readouts import Reading

_METHODS = {
    "sequential": "daily, until a planned end",
    "always_valid": "daily, with no planned end",
    "fixed": "once, at the end",
}
_MONEY = "+z,.0f"


def of_plan(plan: Plan) -> Iterator[Block]:
    yield from (Note(note, "quiet") for note in plan.notes)
    units, spec = f"{plan.unit}s", format_of(plan.is_rate, plan.baseline)
    facts = {"Baseline": f"{plan.baseline:{spec}}" + ("" if plan.is_rate else f", standard deviation {plan.sd:{spec}}")}
    facts["Read"] = f"{_METHODS[plan.method]}, with alpha {plan.alpha:g} and {plan.power:.0%} power"
    if plan.mde is not None:
        sizes = " + ".join(f"{size:,}" for size in plan.arms)
        facts["Lift to find"] = f"{plan.mde:+.1%}, to {plan.baseline * (1 + plan.mde):{spec}}"
        facts["Size"] = f"{sizes} = {plan.total:,} {units}"
        if plan.method != "fixed":
            facts["For a single look"] = f"{plan.per_arm_fixed:,} in place of {plan.per_arm:,}"
    if plan.weeks:
        facts["Length"] = f"{counted(plan.weeks, 'week')} ({7 * plan.weeks} days)"
    yield Facts("", facts)
    if plan.detectable:
        rows = [[str(each.weeks), f"{each.units:,}", shown(each.lift, "+.1%")] for each in plan.detectable]
        yield Grid("What the test can find", ["Weeks", units.capitalize(), "Smallest lift"], rows)
    else:
        yield Note("Give the daily visitors, or a history, to see how many weeks that takes.", "quiet")
    if plan.history:
        yield from _of_history(plan.history)
    if plan.too_small:
        smallest = plan.detectable[-1].lift
        finds = f"only a lift of {smallest:+.0%} or more" if smallest else "no lift at all"
        remedy = "Widen the audience, enrol more of it, or test a bolder change."
        yield Note(f"Too small to test: {PLANNED_WEEKS} weeks would find {finds}. {remedy}", "warning")


def _of_history(history: History) -> Iterator[Block]:
    odd = [str(day.day) for day in history.days if day.anomalous]
    left_out = f"Left out as anomalous: {', '.join(odd)}." if odd else "None was anomalous."
    yield Note(f"The history has {len(history.days):,} days. {left_out}")
    yield Note(f"The metric moves by about {history.daily_spread:.1%} a day. That is context, not a lift to plan for.")


def of_experiment(experiment: Experiment) -> Iterator[Block]:
    plan = f"planned for {experiment.planned_days} days" if experiment.planned_days else "no planned end"
    facts = {
        "State": state_of(experiment),
        "Where": experiment.placement + (f", within {experiment.audience}" if experiment.audience else ""),
        "Traffic": f"{experiment.traffic:.0%}",
        "Decided by": f"{experiment.metric}, {plan}",
        "Allocation": experiment.adapts
        and f"{experiment.allocation}, waiting {experiment.window_hours:g} h for outcomes",
        "Worth of one outcome": experiment.value != 1 and f"{experiment.value:,g}",
        "Guardrail": experiment.guard,
        "Covariate": experiment.covariate,
        "Hypothesis": experiment.description,
    }
    yield Facts(experiment.name, {label: fact for label, fact in facts.items() if fact})
    arms = experiment.arms
    columns = {"Arm": [arm.name for arm in arms]}
    columns["Latest share" if experiment.adapts else "Share"] = [f"{share:.1%}" for share in experiment.shares]
    if any(arm.cost for arm in arms):
        columns["Cost"] = [f"{arm.cost:,g}" for arm in arms]
    columns["Shows"] = [_shows(arm) for arm in arms]
    yield Grid("", list(columns), [list(row) for row in zip(*columns.values(), strict=True)])
    if outcome := of_shipment(experiment):
        yield Note(outcome)


def of_shipment(experiment: Experiment) -> str | None:
    """What visitors get, now that the experiment has been shipped, or withdrawn."""
    shipment, place = experiment.shipment, f"the placement {experiment.placement}"
    if shipment is None:
        return None
    winner = f"The {shipment.winner}" if shipment.policy else f"The arm {shipment.winner}"
    if experiment.state == "shipped":
        held = f" {100 * shipment.holdback:g}% of the test's visitors are held back on the page as it was."
        return f"{winner} was written into {place}, and is edited there.{'' if shipment.ended_at else held}"
    kept = f" These experiences had been edited since, and stay as edited: {', '.join(shipment.kept)}."
    others = "Everything else there stays, including what other tests shipped."
    return f"{winner} was withdrawn from {place}. {others}{kept if shipment.kept else ''}"


def named(winner: str, article: str = "the") -> str:
    """An arm or the personal policy, as a sentence names it."""
    return f"{article} {winner}" if winner == POLICY else winner


def state_of(experiment: Experiment) -> str:
    if experiment.state == "shipped" and (shipment := experiment.shipment):
        held = "" if shipment.ended_at else f", {100 * shipment.holdback:g}% held back"
        return f"shipped {named(shipment.winner)} on {shipment.at:%Y-%m-%d}{held}"
    if experiment.state == "running":
        until = f", enrolling until {experiment.planned_end:%Y-%m-%d}" if experiment.planned_end else ""
        return f"running since {experiment.ramp[0].at:%Y-%m-%d}{until}"
    return experiment.state


def _shows(arm: Arm) -> str:
    own = arm.model_dump_json(include={"content", "offers"}, exclude_defaults=True)
    return "the usual page" if own == "{}" else own


def of_reading(reading: "Reading") -> Iterator[Block]:
    yield from _of_readout(reading, reading.experiment.name, reading.segment_titles)
    yield from of_adapting(reading)
    covariate = reading.experiment.covariate
    if covariate and any(each.variance_removed == 0 for each in reading.comparisons):
        yield Note(f"The covariate {covariate} was missing or the same for everyone, so it was not used.", "warning")
    if reading.holdback:
        yield from _of_readout(reading.holdback, "Since shipping, against the holdback", reading.segment_titles)


def _of_readout(readout: Readout, title: str, segment_titles: Mapping[str, str]) -> Iterator[Block]:
    of_planned = f" of {readout.planned_days}" if readout.planned_days else ""
    yield from _opening(readout, f"{title}, day {readout.day}{of_planned}", "Visitors")
    yield from of_coverage(readout)
    yield from of_comparisons(readout, segment_titles)


def of_coverage(readout: Readout) -> Iterator[Note]:
    """Why the figures count fewer visitors than were enrolled."""
    if readout.verdict and not readout.adapting and (more := sum(readout.visitors.values()) - readout.compared) > 0:
        covered = (
            f"The figures cover the {counted(readout.compared, 'visitor')} of {counted(readout.day, 'whole day')}."
        )
        yield Note(f"{covered} Today is left out until it ends, with the {more:,} enrolled in it.", "quiet")


def of_bounds(result: Analysis | Readout) -> Iterator[Note]:
    """What was capped or left out, so that no one visitor or address decides."""
    yield from (Note(each.describe(), "warning") for each in result.capped)
    if isinstance(result, Readout) and result.left_out:
        yield Note(" ".join([*(each.describe() for each in result.left_out), PROXY_ADVICE]), "warning")


def of_comparisons(readout: Readout, segment_titles: Mapping[str, str]) -> Iterator[Block]:
    if readout.verdict is None:
        return
    rows = [[each.arm, *_figures(each), _decided(each)] for each in readout.comparisons]
    yield Grid(f"Per visitor: {readout.metric}", ["Arm", *_heads(readout.comparisons), "Verdict"], rows)
    rows = [[each.metric, each.arm, *_figures(each)] for each in readout.other_metrics]
    yield Grid("Other metrics", ["Metric", "Arm", *_heads(readout.other_metrics)], rows)
    yield from _closing(readout, "hold however often you look", segment_titles)


def of_analysis(analysis: Analysis) -> Iterator[Block]:
    yield from (Note(note, "quiet") for note in analysis.notes)
    yield from _opening(analysis, "", f"{analysis.unit}s".capitalize())
    if analysis.verdict is None:
        return
    rows = [
        [each.arm, *_figures(each), shown(each.adjusted_p_value, ".2g"), each.verdict or ""]
        for each in analysis.comparisons
    ]
    heads = _heads(analysis.comparisons)
    yield Grid(f"Per {analysis.unit}: {analysis.metric}", ["Arm", *heads, "Adjusted p", "Verdict"], rows)
    if pairs := analysis.between_arms:
        rows = [[each.arm, each.against, *_figures(each)[2:], shown(each.adjusted_p_value, ".2g")] for each in pairs]
        yield Grid("The arms beside each other", ["Arm", "Against", *heads[2:], "Adjusted p"], rows)
    yield from _closing(analysis, "are for a single look at each arm", {})


def _opening(result: Analysis | Readout, title: str, units: str) -> Iterator[Block]:
    ratio = result.sample_ratio
    counts = ", ".join(f"{arm} {count:,}" for arm, count in result.visitors.items())
    due = " : ".join(f"{100 * share:.3g}" for share in ratio.expected_shares)
    yield Facts(title, {units: counts, "Sample ratio": f"p = {shown(ratio.p, '.2g')} against {due}"})
    if ratio.status == "note":
        yield Note("That split is unusual. Check that every arm is counted in the same way.", "warning")
    verdict = f"{(result.verdict or 'no verdict').capitalize()}. {result.reason}"
    yield Note(verdict, "good" if result.winner else "warning" if result.verdict in (None, "stop") else "plain")
    yield from of_bounds(result)


def _closing(result: Analysis | Readout, validity: str, segment_titles: Mapping[str, str]) -> Iterator[Block]:
    def level(part: Slice) -> str:
        return segment_titles.get(part.level, part.level) if part.by == "segment" else part.level

    if result.breakdown:
        rows = [
            [each.by, level(each), each.arm, f"{each.control_visitors + each.visitors:,}", *_figures(each)]
            for each in result.breakdown
        ]
        title = "Exploratory: ideas for the next test, not verdicts"
        yield Grid(title, ["By", "Level", "Arm", "Size", *_heads(result.breakdown)], rows)
    yield Note(f"The intervals are {100 * result.confidence:g}%, and {validity}.", "quiet")
    yield from of_adjustment(result)


def of_adjustment(result: Analysis | Readout) -> Iterator[Note]:
    if removed := max(each.variance_removed or 0 for each in result.comparisons):
        yield Note(
            f"The covariate removed up to {removed:.1%} of the variance. Differences and lifts are adjusted by it and "
            "the arms' own figures are not, so one is not quite the other's difference.",
            "quiet",
        )


def _heads(comparisons: Sequence[Comparison]) -> list[str]:
    mark = ", adjusted" if any(each.variance_removed for each in comparisons) else ""
    return ["Control", "Arm's", f"Difference{mark}", f"Lift{mark}"]


def _decided(comparison: MonitoredComparison) -> str:
    return f"{comparison.verdict}" + (f" (day {comparison.decided_on_day})" if comparison.decided_on_day else "")


def format_of(is_rate: bool, size: float) -> str:
    return (".2%" if size >= 0.005 else ".3%") if is_rate else ",.2f" if size >= 1 else ".4f"


def _figures(comparison: Comparison) -> list[str]:
    spec = format_of(comparison.is_rate, abs(comparison.control_mean or 0))
    difference = comparison.difference, comparison.low, comparison.high
    return [
        shown(comparison.control_mean, spec),
        shown(comparison.mean, spec),
        with_interval(*difference, "+z" + spec).replace("%", " pts", 1).replace("%", ""),
        with_interval(comparison.lift, comparison.lift_low, comparison.lift_high, "+z.1%"),
    ]


def of_projection(projection: Projection) -> Iterator[Block]:
    reach = projection.reach
    of_page = f", which is {reach:.0%} of the page's {projection.daily_visitors / reach:,.0f}" if reach else ""
    of_audience = f" in the audience{of_page}"
    facts = {
        "Per visitor": f"{estimated(projection.per_visitor, '+z,.2f')}, measured by the {projection.source}",
        "New visitors a day": f"{projection.daily_visitors:,.0f}{'' if reach == 1 else of_audience}",
    }
    if projection.earned:
        facts["Since shipping"] = f"{estimated(projection.earned, _MONEY)}, against the holdback"
    if projection.source == "holdback" and projection.test_effect_left is not None:
        facts["Effect since shipping"] = f"{projection.test_effect_left:.0%} of the test's"
    yield Facts(f"Extra revenue from {named(projection.arm)}", facts)
    rows = [
        [
            f"{each.half_life_days:g} days",
            *(estimated(sums, _MONEY) for sums in (each.months[0], each.quarters[0], each.year)),
        ]
        for each in projection.scenarios
    ]
    yield Grid("", ["If it halves every", "First month", "First quarter", "First year"], rows)
    yield from (Note(note, "warning") for note in projection.notes)
    if projection.per_visitor.low <= 0:
        yield Note("The interval includes a loss: a gain in revenue has not been shown.", "warning")
    elif projection.source == "test":
        yield Note("A winner's estimate tends to be too high. Budget on the low end, and keep a holdback.", "quiet")
