"""What an allocation has learned and earned, in words and tables."""

from collections.abc import Iterator, Mapping, Sequence

from penchant.domain.experiments import Experiment
from penchant_models.estimates import Estimate
from penchant_models.experiments.allocation import Group, floor
from penchant_models.experiments.report import Adapting, Personalising, Readout
from penchant_models.summary import Block, Facts, Grid, Note, counted, estimated

_NOBODY_DIFFERS = "People have not been shown to need different arms, so traffic moves as under `best`."


def of_learned(experiment: Experiment) -> Iterator[Block]:
    """The latest update."""
    if (learned := experiment.learned) is None:
        return
    yield Note(f"{experiment.name} has learned from {counted(learned.visitors, 'visitor')} whose window has closed.")
    yield from (Note(reason, "warning") for reason in learned.stopped.values())
    if experiment.state != "running":
        yield Note("The experiment has stopped, and everybody gets the usual page.", "warning")
    elif experiment.adapts:
        yield _shares(learned.shares, [], learned.stopped)
        yield from _who_gets_what(experiment, learned.groups)


def of_adapting(readout: Readout, experiment: Experiment | None = None) -> Iterator[Block]:
    """Nothing for a fixed split."""
    if (adapting := readout.adapting) is None:
        return
    is_money = experiment and (experiment.value != 1 or any(arm.cost for arm in experiment.arms))
    earned = "Earned after costs" if is_money else "Earned"
    unit = "" if is_money else " conversions" if readout.metric == "conversion" else f" in {readout.metric}"
    facts = {"Leader": _leader(adapting, readout.control)}
    for rival, gain in ("the control", adapting.over_control), ("an even split", adapting.over_even_split):
        facts[f"{earned} over {rival}"] = estimated(gain, "+z,.0f") + unit if gain else ""
    facts["Still in their window"] = f"{counted(adapting.waiting, 'visitor')}, not yet counted" * bool(adapting.waiting)
    yield Facts("The allocation", {label: fact for label, fact in facts.items() if fact})
    yield _shares(adapting.shares, adapting.harmful, adapting.stopped)
    if adapting.personalising:
        yield _personalising(adapting.personalising)
    if experiment:
        yield from _who_gets_what(experiment, experiment.learned.groups if experiment.learned else [])


def _leader(adapting: Adapting, control: str) -> str:
    if adapting.leader is None:
        return "none yet"
    shown = "shown to beat every other arm" if adapting.leader_is_best else "not yet shown to beat every other arm"
    if adapting.leader == control or adapting.leader_gain is None:
        return f"{adapting.leader}, {shown}"
    return (
        f"{adapting.leader}, {shown}. Expect {1000 * adapting.leader_gain:+z,.1f} over the control per 1,000 visitors"
    )


def _shares(shares: Mapping[str, float], harmful: Sequence[str], stopped: Mapping[str, str]) -> Grid:
    def standing(arm: str) -> str:
        if arm in stopped:
            return "stopped by the guardrail"
        notes = ["worse than the control"] * (arm in harmful)
        return ", ".join(notes + ["at its floor"] * (shares[arm] < 1.01 * floor(len(shares))))

    return Grid(
        "", ["Arm", "New visitors", "Note"], [[arm, f"{each:.1%}", standing(arm)] for arm, each in shares.items()]
    )


def _personalising(found: Personalising) -> Note:
    if found.gain is None:
        return Note("Personalising has only just begun, and is not measured yet.")
    gain = estimated(Estimate(**{end: 1000 * each for end, each in found.gain}), "+z,.1f")
    verdict = "beats" if found.pays else "has not yet been shown to beat"
    return Note(
        f"Personalising {verdict} the best single arm, {found.best_single_arm}: {gain} per 1,000 visitors, over the "
        f"{counted(found.visitors, 'visitor')} since it began.",
        "good" if found.pays else "plain",
    )


def _who_gets_what(experiment: Experiment, groups: Sequence[Group]) -> Iterator[Block]:
    if groups:
        rows = [[each.arm, f"{each.share:.0%}", "; ".join(each.reasons)] for each in groups]
        yield Grid("Who gets what", ["Arm", "Best for", "Above all where"], rows)
    elif experiment.allocation == "personal":
        yield Note(_NOBODY_DIFFERS, "quiet")
