"""One attempt at a job. A worker runs it as a process of its own, so that it can be killed and its memory returned."""

import json
import os
import shutil
import sys
import traceback
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from sqlalchemy import Connection

from penchant.domain.errors import Conflict, Unavailable
from penchant.domain.imports import CustomerColumns, ItemColumns, Loaded, OrderImport
from penchant.domain.jobs import UPLOAD_PREFIX, Job
from penchant.domain.settings import Settings
from penchant.operations import items, training
from penchant.operations.installation import Installation
from penchant.operations.jobs import inputs, upkeep
from penchant.operations.jobs.control import check, options_of
from penchant.operations.models import Described, verdict
from penchant.operations.orphans import when_orphaned
from penchant.operations.pool import yield_to_decisions
from penchant.storage import jobs
from penchant_models.errors import PenchantError

MAX_STEPS = 50
MAX_MESSAGE_CHARACTERS = 10_000


@dataclass(frozen=True)
class _Fenced(Installation):
    """Changes the installation only while the lease is held.

    Every change is logged in its own transaction, so marking the job there makes publishing and cancelling exclude
    each other, and keeps a job that has published from being run again.
    """

    lease: jobs.Lease = field(kw_only=True)

    def log(self, connection: Connection, action: str, subject: str) -> None:
        if not jobs.change(connection, self.lease, published=True):
            raise Conflict("The job was cancelled, or has gone to another worker.")
        super().log(connection, action, subject)


def attempt(installation: Installation, lease: jobs.Lease, folder: Path) -> None:
    """Trains or imports, and records how that ended. Raises `Unavailable` if a later attempt might do better."""
    with installation.database.read() as connection:
        job = jobs.get(connection, lease.job_id)
    steps: list[str] = []

    def record(**values: Any) -> None:
        with installation.database.write() as connection:
            jobs.change(connection, lease, **values)

    def progress(step: str) -> None:
        steps.append(step)
        with suppress(Unavailable):
            record(steps=steps[-MAX_STEPS:])

    fenced = _Fenced(**vars(replace(installation, actor=f"job {job.id} ({job.actor})", progress=progress)), lease=lease)
    try:
        done = _run(fenced, job, folder)
    except Unavailable:
        raise
    except Exception as error:
        with installation.database.write() as connection:
            upkeep.fail(connection, lease, installation.now(), _put_in_words(error))
    else:
        if isinstance(done, Loaded):
            headline, outcome = done.summary, dict[str, Any]({"state": "succeeded"})
        else:
            state = "succeeded" if done.version.gate.passed else "failed"
            headline, outcome = (
                verdict(done.version).text,
                {"state": state, "version": done.version.model_dump(mode="json")},
            )
        record(**outcome, message=_storable("\n".join([headline, *done.notes])), finished_at=installation.now())


def _run(installation: Installation, job: Job, folder: Path) -> Described | Loaded:
    request = job.request
    sources = check(installation, request)
    given: dict[str, Any] = {name: inputs.locate(installation, source, folder) for name, source in sources.items()}
    data, source = given.pop("data"), sources["data"]
    options = options_of(request.kind).model_validate(request.options | given)
    reading = inputs.reading_of(source, request.reading)
    if isinstance(options, CustomerColumns):
        from penchant.operations.imports import customers

        return customers.import_file(installation, data, reading, options)
    if isinstance(options, ItemColumns):
        return items.import_file(installation, data, reading, options)
    if isinstance(options, OrderImport):
        from penchant.operations.imports import orders

        return orders.import_file(installation, data, reading, options)
    publishing = training.Publishing(name=request.name, promote=request.promote, unattended=request.unattended)
    named = None if request.data.startswith(UPLOAD_PREFIX) else request.data
    return training.train(installation, request.kind, data, reading, options, publishing, source.cluster, named)


def _put_in_words(error: Exception) -> str:
    """The text of a fault could hold anything, a password included, so only its type and place are kept."""
    if isinstance(error, PenchantError):
        return _storable(error.message)
    if isinstance(error, OSError) and error.strerror:
        return f"The worker's system refused: {error.strerror}."
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"The job stopped on {type(error).__name__}, at {Path(place.filename).name}:{place.lineno} in {place.name}."


def _storable(message: str) -> str:
    """It may quote the data, and Postgres takes neither a NUL nor half a surrogate pair."""
    return message[:MAX_MESSAGE_CHARACTERS].replace("\0", "").encode(errors="replace").decode()


def _end(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)


def main() -> None:
    """The orders come on standard input, since the settings hold passwords and arguments are public."""
    orders = json.loads(sys.stdin.readline())
    folder = Path(orders["folder"])
    when_orphaned(lambda: _end(folder), lambda: os.read(sys.stdin.fileno(), 1))  # it closes when the worker ends
    yield_to_decisions()
    try:
        attempt(Installation.open(Settings(**orders["settings"]), "worker"), jobs.Lease(**orders["lease"]), folder)
    except Unavailable:
        sys.exit(1)


if __name__ == "__main__":
    main()
