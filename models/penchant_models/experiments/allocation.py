"""What an experiment has learned from its own traffic, and the chances that it gives a new visitor."""

from collections.abc import Sequence

from pydantic import AwareDatetime, Field

from penchant_models.config import Strict
from penchant_models.experiments.assignment import BUCKETS
from penchant_models.experiments.policy import Policy

EXPLORED, LEAST_FLOOR = 0.05, 0.01


class Group(Strict):
    """The visitors for whom a personal policy prefers one arm."""

    arm: str
    share: float
    reasons: list[str]
    """What sets them apart, such as `device is mobile`. The weightiest is first."""


class Learned(Strict):
    """One update of an allocation."""

    at: AwareDatetime
    visitors: int
    """Those whose window had closed, and who therefore taught."""
    evidence: int = 0
    """Their number and that of the outcomes, by which the next update falls due."""
    shares: dict[str, float]
    """Each arm's share of new visitors. Under a policy, that is the mean of their chances."""
    policy: Policy | None = None
    """Null until people are shown to differ."""
    personal_since: AwareDatetime | None = None
    groups: list[Group] = Field(default_factory=list)
    stopped: dict[str, str] = Field(default_factory=dict)
    """The arms that the guardrail has stopped, each with the reason."""


def floor(arms: int) -> float:
    """The least chance of each of so many arms."""
    return max(EXPLORED / arms, LEAST_FLOOR)


def floored(odds: Sequence[float], is_open: Sequence[bool], least: float | None = None) -> list[float]:
    """Chances in proportion to `odds`, but with no open arm below its floor, and 0 for the others."""
    least = floor(len(odds)) if least is None else least
    arms = [arm for arm, opened in enumerate(is_open) if opened]
    total = sum([odds[arm] for arm in arms])
    spare = [max(odds[arm] / total - least, 0) if total else 1 for arm in arms]
    scale, chances = (1 - least * len(arms)) / sum(spare), [0.0] * len(odds)
    for arm, more in zip(arms, spare, strict=True):
        chances[arm] = least + scale * more
    return chances


def draw(chances: Sequence[float], number: int) -> int:
    """The arm that a bucket's `number` falls to, when the arms divide the buckets by their chances."""
    left = (number + 0.5) / BUCKETS
    for arm, chance in enumerate(chances):
        if (left := left - chance) < 0:
            return arm
    return 0
