"""What keeps jobs moving. Every server and worker does it, and it is safe for all of them to do it at once."""

import logging
import shutil
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

from sqlalchemy import Connection

from penchant.domain.jobs import Schedule
from penchant.operations.installation import Installation
from penchant.operations.jobs import uploads
from penchant.storage import jobs, retention_clock
from penchant.storage.stepping import stepping_over
from penchant.storage.webhooks import outbox

MAX_ATTEMPTS = 3
RETRY_AFTER = timedelta(seconds=10)
PUT_OFF = timedelta(hours=1)
"""How soon a schedule that cannot be read is tried again."""
KEPT_FOR = timedelta(days=90)
KEPT_JOBS = 1000
PRUNE_SECONDS = 300
SCRATCH_PREFIX = "penchant-job-"
SCRATCH_IDLE_SECONDS = 3600

log = logging.getLogger(__name__)


def tend(installation: Installation) -> list[int]:
    """Starts the schedules that are due and takes back lapsed leases. Returns the ids of the jobs that may start."""
    now = installation.now()
    with installation.database.read() as connection:
        schedules, lapsed = jobs.due_schedules(connection, now), jobs.due(connection, "running", now)
        ready = jobs.due(connection, "queued", now)
    for name, due_at, stored in schedules:
        next_at, request = now + PUT_OFF, None
        with stepping_over(f"the schedule {name!r}"):
            schedule = Schedule.model_validate(stored)
            next_at, request = schedule.next_after(now), schedule.job.model_copy(update={"unattended": True})
        with installation.database.write() as connection:
            # Runs that were missed become one, and none is added while the one before is unfinished.
            mine = jobs.advance(connection, name, due_at, next_at)
            if mine and request and not jobs.count_unfinished(connection, name):
                jobs.add(connection, request, f"schedule {name}", now, name)
    for lease in lapsed:
        with installation.database.write() as connection:
            if (held := jobs.lock(connection, lease)) and held.due_at <= now:
                log.warning("The worker of job %d stopped answering.", lease.job_id)
                give_back(connection, lease, now, "Its worker stopped answering.")
    return [lease.job_id for lease in ready]


def give_back(connection: Connection, lease: jobs.Lease, now: datetime, why: str, *, counted: bool = True) -> None:
    """Ends an attempt that recorded no outcome: the job waits for another, unless it has had its last."""
    held = jobs.lock(connection, lease)
    if held is None:
        return
    if held.published:
        message = f"{why} Its work was already stored."
        jobs.change(connection, lease, state="succeeded", message=message, finished_at=now)
    elif counted and held.attempts >= MAX_ATTEMPTS:
        fail(connection, lease, now, f"{why} That was the last of {MAX_ATTEMPTS} attempts.")
    else:
        attempts, due_at = (held.attempts, now + RETRY_AFTER) if counted else (held.attempts - 1, now)
        message = f"{why} It will be tried again."
        jobs.change(connection, lease, state="queued", message=message, attempts=attempts, due_at=due_at)


def fail(connection: Connection, lease: jobs.Lease, now: datetime, message: str) -> None:
    """Webhooks are told, but not the message, which may quote the data."""
    if jobs.change(connection, lease, state="failed", message=message, finished_at=now):
        job = jobs.get(connection, lease.job_id)
        facts = {"id": job.id, "kind": job.request.kind, "data": job.request.data, "schedule": job.schedule}
        outbox.announce(connection, "job.failed", facts, now)


def prune(installation: Installation) -> None:
    """Old jobs, expired uploads, and the copies of uploads that were on this host when it lost power."""
    now = installation.now() - retention_clock.read(installation.database, installation.settings).lag
    with installation.database.write() as connection:
        jobs.prune(connection, now - KEPT_FOR, KEPT_JOBS)
    uploads.prune(replace(installation, now=lambda: now))
    for folder in Path(tempfile.gettempdir()).glob(f"{SCRATCH_PREFIX}*"):
        with suppress(OSError):
            if folder.stat().st_mtime < time.time() - SCRATCH_IDLE_SECONDS:
                shutil.rmtree(folder)
