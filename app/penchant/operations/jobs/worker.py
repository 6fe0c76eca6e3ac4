"""Takes jobs from their table and watches over the process of each. It is light: a server can have one in a thread."""

import json
import logging
import os
import secrets
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic, sleep

from penchant.domain.errors import NotFound, Unavailable
from penchant.operations.installation import Installation
from penchant.operations.jobs import upkeep
from penchant.storage import jobs

LEASE = timedelta(seconds=60)
HEARTBEAT_SECONDS = 1.0
LOOK_SECONDS = 0.05
IDLE_SECONDS = 0.5
"""How often an idle worker looks for a job."""

log = logging.getLogger(__name__)


class Worker:
    """Runs one job at a time."""

    def __init__(self, installation: Installation) -> None:
        self._installation = installation
        self._stopping = False

    def stop(self) -> None:
        """Has the worker end its job, hand it back and return. Another thread or a signal handler may call this."""
        self._stopping = True

    def run(self) -> None:
        """Runs jobs until it is stopped, through any outage of the database."""
        pruned_at, failing = -float("inf"), False
        while not self._stopping:
            try:
                if monotonic() - pruned_at > upkeep.PRUNE_SECONDS:
                    upkeep.prune(self._installation)
                    pruned_at = monotonic()
                if not self._run_oldest():
                    sleep(IDLE_SECONDS)
                failing = False
            except Unavailable as error:
                if not failing:
                    log.warning("Cannot take jobs: %s", error)
                failing = True
                sleep(HEARTBEAT_SECONDS)

    def run_ready(self) -> None:
        """Runs jobs until none is ready to start."""
        while not self._stopping and self._run_oldest():
            pass

    def run_job(self, job_id: int) -> None:
        """Does nothing unless that job is ready to start."""
        lease, now = jobs.Lease(job_id, secrets.token_hex(8)), self._installation.now()
        with self._installation.database.write() as connection:
            if not jobs.claim(connection, lease, now, now + LEASE):
                return
        log.info("Job %d started.", job_id)
        self._attempt(lease)
        with suppress(NotFound), self._installation.database.read() as connection:  # a restore deletes all jobs
            log.info("Job %d is now %s.", job_id, jobs.get(connection, job_id).state)

    def _attempt(self, lease: jobs.Lease) -> None:
        try:
            with self._process(lease) as (process, folder):
                self._watch(process, lease, folder)
        except OSError as error:
            self._give_back(lease, f"Its process could not be started: {error.strerror}.")
        finally:
            self._give_back(lease, "Its worker was stopped.", counted=False)

    def _run_oldest(self) -> bool:
        """Says whether a job was ready. Of several workers who see it, one claims and runs it; the rest look again."""
        if ready := upkeep.tend(self._installation):
            self.run_job(ready[0])
        return bool(ready)

    @contextmanager
    def _process(self, lease: jobs.Lease) -> Iterator[tuple[subprocess.Popen[bytes], Path]]:
        """All its temporary files are in one folder, which goes when it does."""
        command = [sys.executable, "-P", "-m", "penchant.operations.jobs.attempt"]
        settings = self._installation.settings.model_dump(mode="json")
        with (
            TemporaryDirectory(prefix=upkeep.SCRATCH_PREFIX) as folder,
            subprocess.Popen(
                command, stdin=subprocess.PIPE, bufsize=0, env=os.environ | {"TMPDIR": folder}, process_group=0
            ) as process,
        ):
            try:
                assert process.stdin is not None
                orders = {"settings": settings, "lease": asdict(lease), "folder": folder}
                process.stdin.write(f"{json.dumps(orders)}\n".encode())
                yield process, Path(folder)
            finally:
                process.kill()

    def _watch(self, process: subprocess.Popen[bytes], lease: jobs.Lease, folder: Path) -> None:
        started = renewed = monotonic()
        while not self._stopping:
            if (status := process.poll()) is not None:
                self._give_back(lease, _cause_of_death(status))
                return
            if monotonic() - renewed > HEARTBEAT_SECONDS:
                os.utime(folder)
                renewed = monotonic()
                with suppress(Unavailable):
                    if not self._renew(lease, hours_run=(renewed - started) / 3600):
                        return
            sleep(LOOK_SECONDS)

    def _renew(self, lease: jobs.Lease, hours_run: float) -> bool:
        """Renews the lease, and says whether the job is still this worker's to run."""
        limit = self._installation.settings.job_hours
        with self._installation.database.write() as connection:
            now = self._installation.now()
            if hours_run > limit and (held := jobs.lock(connection, lease)) and not held.published:
                upkeep.fail(connection, lease, now, f"It ran past PENCHANT_JOB_HOURS, which is {limit:g}.")
            return jobs.change(connection, lease, due_at=now + LEASE)

    def _give_back(self, lease: jobs.Lease, why: str, *, counted: bool = True) -> None:
        """If the database is down, the lease will lapse instead."""
        with suppress(Unavailable), self._installation.database.write() as connection:
            upkeep.give_back(connection, lease, self._installation.now(), why, counted=counted)


def _cause_of_death(status: int) -> str:
    if status < 0:
        return f"Its process was killed by signal {-status}, perhaps for want of memory."
    return "Its process ended early, perhaps because the database was not available."
