"""An uplift model's report in words."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from penchant_models.errors import Option
from penchant_models.summary import Block, Facts, Grid, Note, estimated
from penchant_models.uplift.config import arm_in_words

if TYPE_CHECKING:
    from penchant_models.estimates import Estimate
    from penchant_models.uplift.report import Policy, RuleReport, UpliftReport

_DRIVERS_SHOWN = 8


def verdict(report: UpliftReport) -> str:
    best, added = arm_in_words(report.best_single_arm), report.over_best_single_arm
    if not report.effects_differ:
        return f"Effects do not differ between visitors beyond chance. Give everybody {best}."
    amount = f"{money(added, '+')} for every 1,000 visitors"
    if added.low > 0:
        return f"Targeting pays: the model earns {amount} over giving everybody {best}."
    return (
        f"Effects differ, but choosing an arm for each visitor does not clearly beat giving everybody {best}: {amount}."
    )


def in_a_line(report: UpliftReport) -> str:
    if not report.effects_differ:
        return f"Effects on {report.metric} do not differ"
    added = money(report.over_best_single_arm, "+")
    return f"{added} per 1,000 visitors over {arm_in_words(report.best_single_arm)} for everybody"


def summarise(report: UpliftReport) -> Iterator[Block]:
    yield Note(verdict(report), "good" if report.effects_differ and report.over_best_single_arm.low > 0 else "plain")
    yield _arms(report)
    yield _policies(report)
    if report.rule:
        yield Facts("", {"The rule": _instruction(report.rule)})
    if report.effects_differ:
        yield _segments(report)
        rows = [[each.feature, f"{each.importance:.3g}"] for each in report.drivers[:_DRIVERS_SHOWN] if each.importance]
        yield Grid("What drives the effect", ["Feature", f"Moves the effect on {report.metric} by"], rows)
    if report.left_out:
        yield Grid(f"Left out ({Option('keep')} uses one anyway)", ["Column", "Why"], list(report.left_out.items()))


def summarise_rule(report: RuleReport) -> Iterator[Block]:
    yield Facts(
        "",
        {
            "Rule": _instruction(report),
            "Reach": f"{report.reach:.1%}",
            "Gain over nobody": f"{money(report.gain, '+')} for every 1,000 visitors",
            "Gain over everybody": money(report.over_everybody, "+"),
        },
    )


def money(amount: Estimate, sign: str = "", times: float = 1) -> str:
    """An amount with its interval, to the digits that its size calls for."""
    scaled = amount.model_copy(update={name: times * end for name, end in amount})
    size = max(abs(scaled.low), abs(scaled.high))
    return estimated(scaled, f"{sign},.{0 if size >= 100 else 1 if size >= 10 else 2}f") if size else "0"


def _instruction(rule: RuleReport) -> str:
    return f"Give {arm_in_words(rule.arm)} where {rule.description}"


def _policy_title(policy: Policy, report: UpliftReport) -> str:
    arm = arm_in_words(policy.arm or "")
    return {
        "nobody": f"Nobody (all get {arm})",
        "everybody": f"Everybody gets {arm}",
        "likeliest": f"{report.likeliest} get {arm}",
        "model": "The model chooses",
        "rule": "The model's rule chooses",
    }[policy.name]


def _arms(report: UpliftReport) -> Grid:
    spec = report.effect_format
    rows = [
        [arm.name, f"{arm.rows:,}", f"{arm.mean:{spec}}", estimated(arm.effect, f"+{spec}"), f"{arm.cost:g}"]
        for arm in report.arms
    ]
    return Grid("The test", ["Arm", "Rows", f"Mean {report.metric}", "Effect", "Cost"], rows)


def _policies(report: UpliftReport) -> Grid:
    yearly = 365 * (report.visitors_per_day or 0) / 1000
    columns = ["Who is treated", "Share", "Earns", "Gain over nobody", *["Gain in a year"] * bool(yearly)]
    rows = [
        [_policy_title(each, report), f"{each.treated:.0%}", money(each.earns), money(each.gain, "+")]
        + [money(each.gain, "+", yearly)] * bool(yearly)
        for each in report.policies
    ]
    unit = report.metric if report.value == 1 else f"{report.metric} at {report.value:g} each"
    return Grid(
        f"For every 1,000 visitors: {unit}{', less costs' * any(arm.cost for arm in report.arms)}", columns, rows
    )


def _segments(report: UpliftReport) -> Grid:
    several, spec = len(report.arms) > 2, report.effect_format
    rows = [
        [each.name, f"{each.share:.0%}", f"{each.untreated:{spec}}", estimated(each.effect, f"+{spec}")]
        + [each.arm] * several
        + [each.description]
        for each in report.segments
    ]
    return Grid("Segments", ["Segment", "Share", "Untreated", "Effect", *["Of"] * several, "Rule"], rows)
