"""What an allocation has learned and earned, in words and tables."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from penchant.domain.experiments import Experiment
from penchant_models.estimates import Estimate
from penchant_models.experiments.allocation import floor
from penchant_models.experiments.report import Adapting, Personalising
from penchant_models.summary import Block, Facts, Grid, Note, counted, estimated

if TYPE_CHECKING:
    from penchant.operations.experiments.readouts import Reading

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
        yield from _who_gets_what(experiment, {})


def of_adapting(readout: "Reading") -> Iterator[Block]:
    """Nothing for a fixed split."""
    if (adapting := readout.adapting) is None:
        return
    experiment = readout.experiment
    yield from _who_gets_what(experiment, readout.segment_titles)
    unit = _unit(experiment)
    if adapting.personalising:
        yield _personalising(adapting.personalising, unit)
    facts = {"Leader": _leader(adapting, readout.control, unit)}
    for rival, gain in ("the control", adapting.over_control), ("an even split", adapting.over_even_split):
        facts[f"Earned over {rival}"] = f"{estimated(gain, '+z,.0f')} {unit}" if gain else ""
    facts["Still in their window"] = f"{counted(adapting.waiting, 'visitor')}, not yet counted" * bool(adapting.waiting)
    yield Facts("The allocation", {label: fact for label, fact in facts.items() if fact})
    if not adapting.personalising or adapting.harmful or adapting.stopped:  # or who gets what has said it all
        yield _shares(adapting.shares, adapting.harmful, adapting.stopped)


def _unit(experiment: Experiment) -> str:
    """What gains are counted in. A gain is good even where less of the metric is better."""
    if experiment.value != 1 or any(arm.cost for arm in experiment.arms):
        return "in money after costs"
    unit = "conversions" if experiment.metric == "conversion" else f"in {experiment.metric}"
    return f"{unit} avoided" if experiment.lower_is_better else unit


def _leader(adapting: Adapting, control: str, unit: str) -> str:
    if adapting.leader is None:
        return "none yet"
    shown = "shown to beat every other arm" if adapting.leader_is_best else "not yet shown to beat every other arm"
    if adapting.leader == control or adapting.leader_gain is None:
        return f"{adapting.leader}, {shown}"
    gain = f"{1000 * adapting.leader_gain:+z,.1f} {unit}"
    return f"{adapting.leader}, {shown}. Expect {gain} over the control per 1,000 visitors"


def _shares(shares: Mapping[str, float], harmful: Sequence[str], stopped: Mapping[str, str]) -> Grid:
    def standing(arm: str) -> str:
        if arm in stopped:
            return "stopped by the guardrail"
        notes = ["worse than the control"] * (arm in harmful)
        return ", ".join(notes + ["at its floor"] * (shares[arm] < 1.01 * floor(len(shares))))

    rows = [[arm, f"{each:.1%}", standing(arm)] for arm, each in shares.items()]
    width = 3 if any(note for *_, note in rows) else 2
    return Grid("The latest shares", ["Arm", "New visitors", "Note"][:width], [row[:width] for row in rows])


def _personalising(found: Personalising, unit: str) -> Note:
    if found.gain is None:
        return Note("Personalising has only just begun, and is not measured yet.")
    gain = estimated(Estimate(**{end: 1000 * each for end, each in found.gain}), "+z,.1f")
    verdict = "beats" if found.pays else "has not yet been shown to beat"
    return Note(
        f"Personalising {verdict} the best single arm: {gain} {unit} per 1,000 visitors, "
        f"over the {counted(found.visitors, 'visitor')} since it began.",
        "good" if found.pays else "plain",
    )


def _who_gets_what(experiment: Experiment, segment_titles: Mapping[str, str]) -> Iterator[Block]:
    def titled(reason: str) -> str:
        def title(word: re.Match[str]) -> str:
            return f"“{segment_titles[word[0]]}”" if word[0] in segment_titles else word[0]

        return re.sub(r"\S+", title, reason) if "segment" in reason else reason

    if groups := experiment.learned and experiment.learned.groups:
        rows = [[each.arm, f"{each.share:.0%}", "; ".join(map(titled, each.reasons))] for each in groups]
        yield Grid("Who gets what", ["Arm", "Best for", "Above all where"], rows)
    elif experiment.allocation == "personal":
        yield Note(_NOBODY_DIFFERS, "quiet")
