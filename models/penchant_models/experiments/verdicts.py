"""What a single look and a monitored test have in common: the figures of a comparison, and the overall verdict."""

from collections.abc import Mapping, Sequence
from typing import Any

from penchant_models.experiments.moments import Moments, total
from penchant_models.experiments.report import Comparison, Effect, Readout, SampleRatio, Verdict


def comparison_fields(name: str, metric: str, control: Moments, arm: Moments, effect: Effect) -> dict[str, Any]:
    """The fields that every kind of `Comparison` starts from."""
    both = total((control, arm))
    return {field: getattr(effect, field) for field in Effect.model_fields} | {
        "arm": name,
        "metric": metric,
        "is_rate": both.is_flag and both.nonzero > 0,
        "visitors": int(arm.n),
        "mean": arm.mean,
        "control_visitors": int(control.n),
        "control_mean": control.mean,
    }


def conclude(
    comparisons: Sequence[Comparison], ratio: SampleRatio, sign: int, preferred: str | None = None
) -> tuple[Verdict | None, str | None, str]:
    """The verdict on the whole test, the arm to ship, and why. `sign` is 1 if more is better and −1 if less is.

    Of the arms that beat the control, the winner is the `preferred` one, or else the one that does so by most.
    """
    if ratio.status == "alarm":
        return None, None, "The arms did not get the intended shares of visitors, so no comparison can be trusted."
    verdicts = {comparison.verdict for comparison in comparisons}
    metric = comparisons[0].metric
    if "ship" in verdicts:
        winners = [comparison for comparison in comparisons if comparison.verdict == "ship"]
        best = max(winners, key=lambda each: (each.arm == preferred, sign * (each.difference or 0)))
        among = ", and leads the arms that do" if len(winners) > 1 else ""
        return "ship", best.arm, f"{best.arm} beats the control on {metric}{among}."
    if "keep going" in verdicts:
        return "keep going", None, f"No arm has yet been shown to beat the control on {metric}."
    if "not enough data" in verdicts:
        return "not enough data", None, f"There are too few visitors, or too few with any {metric}, to compare."
    if all(max(sign * (each.low or 0), sign * (each.high or 0)) < 0 for each in comparisons):
        worse = comparisons[0].arm if len(comparisons) == 1 else "Every arm"
        return "stop", None, f"{worse} does worse than the control on {metric}."
    return "stop", None, f"No arm was shown to beat the control on {metric}."


def guarded(readout: Readout, stopped: Mapping[str, str], sign: int) -> Readout:
    """An arm that the guardrail has `stopped`, for the reason given, cannot win however well it sells."""
    if not stopped or readout.verdict is None:
        return readout
    halted = {"verdict": "stop", "decided_on_day": None}
    comparisons = [each.model_copy(update=halted) if each.arm in stopped else each for each in readout.comparisons]
    left, leader = (
        [each for each in comparisons if each.arm not in stopped],
        readout.adapting.leader if readout.adapting else None,
    )
    verdict, winner, reason = conclude(left, readout.sample_ratio, sign, leader) if left else ("stop", None, "")
    reason = " ".join([*stopped.values(), reason]).strip()
    return readout.model_copy(
        update={"comparisons": comparisons, "verdict": verdict, "winner": winner, "reason": reason}
    )
