"""A model is a name with a kind and immutable versions, at most one of them live."""

from datetime import datetime

from penchant_models.config import Strict

FORMAT = 2
"""The number of the stored form of a version. A release opens every format up to its own."""
CALIBRATED = 2
"""The first format in which offers' scores are calibrated chances."""


class Gate(Strict):
    """Whether a version is good enough to go live."""

    passed: bool
    reason: str


class Version(Strict):
    id: int
    """Unique across models and never reused. The analyst's tables and the profiles are keyed by it."""
    name: str
    kind: str
    version: int
    live: bool
    gate: Gate
    trained_at: datetime
    format: int
    replaced: int | None
    """The version that was live before this one, to which a rollback returns."""
    waiting: str | None = None
    """Why a version that passed its gate did not replace the live one."""
    paused: bool = False
    """Whether a rollback has paused the model's unattended promotion."""
    seniority: int = 0
    """The model's place in the order in which models first went live. The first of a kind is its main model."""

    @property
    def rank(self) -> tuple[int, str]:
        """Sorts the models of a kind with the main one first. A model that is added comes last."""
        return self.seniority, self.name

    @property
    def title(self) -> str:
        return f"{self.name} version {self.version}"

    @property
    def announced(self) -> dict[str, object]:
        """What every webhook about a version says of it."""
        return {"model": self.name, "kind": self.kind, "version": self.version}

    @property
    def state(self) -> str:
        if self.live:
            return "live, promotion paused" if self.paused else "live"
        return "waiting" if self.waiting else "passed its gate" if self.gate.passed else "failed its gate"


class Overview(Version):
    """A version with what tells it from others at a glance. The command, its job and the lists all show this."""

    outcome: str | None = None
    """What it predicts."""
    source: str | None = None
    """What it learned from: a file's name, a configured source's, `a database` or `journal`."""
    figure: str | None = None
    """Its main figure, in words."""
    warnings: tuple[str, ...] = ()
