"""Whether a new version may replace the live one. Every training that would do so is judged here."""

from collections.abc import Iterator
from typing import NamedTuple

from penchant.storage import models
from penchant.training.comparison import has_clearly_fallen
from penchant.training.kinds import TRAINERS, items_of
from penchant.training.run import Run
from penchant.training.stored import Stored
from penchant_models.errors import BadInput, NoSignal
from penchant_models.summary import estimated
from penchant_models.values import fold

LEAST_COVERED = 0.5
"""The share of the live version's items, and of its customers, that the new one must know."""
LEAST_SIZE = 0.05
"""With less than this share of the live version's data, a version is measured too vaguely to be clearly anything."""


class Judgement(NamedTuple):
    live_id: int
    """The version against which the new one was judged."""
    may_replace: bool
    reason: str
    """Why the new version must wait, or else how the two compared, if they could be."""


def judge(run: Run, new: Stored, live: Stored) -> Judgement:
    """A version that is another model than the live one waits, however good it is at what it does."""
    objections = [*_other_outcome(new, live), *_narrower(new, live), *TRAINERS[run.kind.name].objections(new, live)]
    if objections:
        return Judgement(live.version.id, False, " ".join(objections))
    return Judgement(live.version.id, *_by_quality(run, new, live))


def _other_outcome(new: Stored, live: Stored) -> Iterator[str]:
    now, then = map(TRAINERS[new.kind.name].outcome, (new, live))
    if fold(now) != fold(then):
        yield f"It predicts {now}, and version {live.version.version} predicts {then}."


def _narrower(new: Stored, live: Stored) -> Iterator[str]:
    items, live_items = ({*map(fold, items_of(model))} for model in (new, live))
    counts = {"items": (len(items & live_items), len(live_items))}
    if profile := new.kind.profile:
        with new.database.read() as connection:
            counts["customers"] = models.shared_customers(connection, profile.table, new.version, live.version)
    for noun, (shared, known) in counts.items():
        if shared < LEAST_COVERED * known:
            yield f"It covers {shared:,} of the {known:,} {noun} that version {live.version.version} knows."


def _by_quality(run: Run, new: Stored, live: Stored) -> tuple[bool, str]:
    """A version waits if it is shown to be worse. Unattended, or from far less data, unless it is shown not to be."""
    trainer, rival = TRAINERS[run.kind.name], f"version {live.version.version}"
    size, live_size = trainer.size(new), trainer.size(live)
    slight = (
        f"It learned from {size / live_size:.1%} as much data as {rival}. " if size < LEAST_SIZE * live_size else ""
    )
    try:
        comparison = trainer.compare(run, new, live)
    except (NoSignal, BadInput) as error:
        if run.unattended or slight:
            return False, f"{slight}It cannot be compared with {rival}. {error.message}"
        return _by_own_figures(new, live)
    if run.unattended or slight:
        return comparison.is_no_worse, slight + comparison.describe(rival)
    if comparison.is_clearly_worse and comparison.favours_live:
        return _by_own_figures(new, live)
    return not comparison.is_clearly_worse, comparison.describe(rival)


def _by_own_figures(new: Stored, live: Stored) -> tuple[bool, str]:
    """Where no rows are new to both, each version's figure on its own held-out rows is all the evidence."""
    now, then = new.report.main_figure(), live.report.main_figure()
    if now is None or then is None:
        return True, ""
    figures = (
        f"Each on its own held-out rows, its {now.name} is {estimated(now.estimate)} "
        f"and that of version {live.version.version} is {estimated(then.estimate)}."
    )
    return (False, f"It is clearly worse. {figures}") if has_clearly_fallen(now, then) else (True, figures)
