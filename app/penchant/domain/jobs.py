"""Trainings and imports that run in the background, the data that they may read, and their schedules."""

from datetime import datetime
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, Field, JsonValue, model_validator

from penchant.domain.imports import IMPORTS
from penchant.domain.kinds import KINDS
from penchant.domain.names import Name
from penchant.domain.reading import ReadOptions
from penchant.domain.versions import Overview
from penchant_models.config import Strict

UPLOAD_PREFIX = "upload-"

State = Literal["queued", "running", "succeeded", "failed", "cancelled"]
UNFINISHED: tuple[State, ...] = ("queued", "running")


def _known_kind(kind: str) -> str:
    if kind not in KINDS and kind not in IMPORTS:
        raise ValueError(f"The kinds are {', '.join([*KINDS, *IMPORTS])}")
    return kind


class JobRequest(Strict):
    kind: Annotated[str, AfterValidator(_known_kind)]
    """A kind of model to train, or what to import: `customers`, `items` or `orders`."""
    data: str
    """An upload's id, the name of a configured source, or `journal`."""
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """The kind's own options. One that names a second file takes an upload's id or a source's name."""
    reading: ReadOptions = Field(default_factory=ReadOptions)
    name: Name | None = None
    """The model's name. By default, the target column or the kind."""
    promote: bool = True
    """Make the version live if it passes its gate and is not clearly worse than the live one."""
    unattended: bool = False
    """Replace the live version only if unseen rows rule out that the new one is worse. Always so when scheduled."""


class Job(Strict):
    id: int
    request: JobRequest
    state: State
    steps: tuple[str, ...]
    """What the present attempt has begun, in order."""
    message: str | None
    """How the job ended, or why it waits. If it stored a version, further lines hold the notes on that."""
    version: Overview | None
    """What the job stored, as it stood then."""
    attempts: int
    schedule: str | None
    actor: str
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None

    @property
    def finished(self) -> bool:
        return self.state not in UNFINISHED


class Timing(Strict):
    cron: str = Field(title="CRON", max_length=200)
    """Minute, hour, day, month and weekday, such as '0 3 * * MON'."""
    timezone: str = Field("UTC", title="ZONE", max_length=100)
    """Whose clock that is, such as Europe/London."""

    def next_after(self, moment: datetime) -> datetime:
        return next(CronSim(self.cron, moment.astimezone(ZoneInfo(self.timezone))))

    @model_validator(mode="after")
    def _comes_round(self) -> Self:
        if len(self.cron.split()) != 5:
            raise ValueError("A cron expression has five fields, such as '0 3 * * MON'")
        try:
            self.next_after(datetime.now().astimezone())
        except (CronSimError, StopIteration) as error:
            raise ValueError(f"The cron expression {self.cron!r} names no time: {error or 'it never comes'}") from None
        except (KeyError, ValueError, OSError):
            raise ValueError(f"There is no time zone {self.timezone!r}") from None
        return self


class Schedule(Timing):
    job: JobRequest


class Scheduled(Schedule):
    name: str
    next_at: datetime

    @property
    def plan(self) -> Schedule:
        """What was set, which does not change when it runs."""
        return Schedule(cron=self.cron, timezone=self.timezone, job=self.job)


class Upload(Strict):
    id: str
    filename: str
    size_bytes: int
    created_at: datetime
    expires_at: datetime

    @property
    def title(self) -> str:
        return f"{self.filename} ({self.id})"


class Source(ReadOptions):
    """An entry of the operator's sources file. Only its name ever leaves the process."""

    data: str = Field(repr=False)
    """A file, a glob or a database URL."""
    cluster: str | None = None
    """A Dask scheduler, for the kinds that can use one."""


class ColumnPreview(Strict):
    name: str
    type: Literal["text", "number", "flag", "date"]
    samples: tuple[str, ...]
    """The commonest values."""
    distinct: int
    missing: int


class Preview(Strict):
    """The columns of a table, as its first rows show them."""

    rows: int
    """How many rows were looked at."""
    whole: bool
    """Whether those are all the rows."""
    columns: tuple[ColumnPreview, ...]
    notes: tuple[str, ...]
