"""What in a running installation waits for a person: the facts, which the console's first page puts into words."""

from dataclasses import dataclass
from datetime import timedelta

from penchant.domain.drift import Drift
from penchant.domain.experiments import TEST, Experiment
from penchant.domain.jobs import Job
from penchant.domain.versions import Version
from penchant.domain.webhooks import WebhookStatus
from penchant.operations import currency, drift, models
from penchant.operations.experiments import lifecycle, readouts
from penchant.operations.installation import Installation
from penchant.operations.jobs import control
from penchant.operations.webhooks import manage
from penchant_models.errors import PenchantError

JOBS_LOOKED_AT = 200
FAILURES_MATTER = timedelta(days=7)
TOO_LONG_QUEUED = timedelta(minutes=10)


@dataclass(frozen=True)
class Troubles:
    drifted: list[Drift]
    waiting: list[Version]
    """Each model's newest version, if it passed its gate but did not replace the live one."""
    paused: list[Version]
    failed: list[Job]
    """The jobs of the last week that failed, and have not been run again."""
    unclaimed: list[Job]
    """Jobs that have long been queued while none runs."""
    webhooks: list[WebhookStatus]
    """The webhooks with undelivered messages. Only an admin is told of them."""
    unconverted: dict[str, float]


@dataclass(frozen=True)
class Standing:
    """Where a running experiment stands."""

    experiment: Experiment
    verdict: str | None
    """None if no verdict can be trusted, which also needs a person."""
    winner: str | None
    reason: str
    is_overdue: bool

    @property
    def needs_decision(self) -> bool:
        return self.is_overdue or self.verdict in (None, "ship", "stop")


def troubles(installation: Installation) -> Troubles:
    now, versions = installation.now(), sorted(models.versions(installation), key=lambda version: version.version)
    jobs = control.latest(installation, JOBS_LOOKED_AT)
    last_runs = {(job.request.kind, job.schedule or job.request.name): job for job in reversed(jobs)}.values()
    queued = [job for job in jobs if job.state == "queued" and now - job.created_at > TOO_LONG_QUEUED]
    webhooks = manage.every(installation) if installation.role == "admin" else []
    return Troubles(
        drifted=[report for report in drift.latest(installation) if report.alarms],
        waiting=[each for each in {each.name: each for each in versions}.values() if each.waiting and not each.live],
        paused=[version for version in versions if version.live and version.paused],
        failed=[job for job in last_runs if _has_failed(job) and now - job.created_at < FAILURES_MATTER],
        unclaimed=[] if any(job.state == "running" for job in jobs) else queued,
        webhooks=[webhook for webhook in webhooks if webhook.failed],
        unconverted=currency.show(installation).unconverted,
    )


def standings(installation: Installation) -> list[Standing]:
    """Reads each running experiment, and lists first those that need a decision. A server calls it with `apart`."""
    running = [each for each in lifecycle.every(installation) if each.state == "running"]
    return sorted((_standing(installation, each) for each in running), key=lambda each: not each.needs_decision)


def _has_failed(job: Job) -> bool:
    """Whether a job's failure needs telling. One started by hand has shown its gate's verdict already."""
    return job.state == "failed" and (job.version is None or job.schedule is not None)


def _standing(installation: Installation, experiment: Experiment) -> Standing:
    is_overdue = experiment.is_overdue(installation.now())
    try:
        readout = readouts.read_phase(installation, experiment, TEST)
    except PenchantError as error:  # one test that cannot be read must not hide the others
        return Standing(experiment, None, None, error.message, is_overdue)
    return Standing(experiment, readout.verdict, readout.winner, readout.reason, is_overdue)
