"""Jobs and schedules. Each change of state is one conditional UPDATE, so of two who race for it one wins."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    ColumnElement,
    Connection,
    Integer,
    Table,
    Text,
    delete,
    func,
    insert,
    select,
    update,
)

from penchant.domain.errors import NotFound
from penchant.domain.jobs import UNFINISHED, Job, JobRequest, Schedule, Scheduled, State
from penchant.storage.metadata import Moment, metadata, put_row

jobs = Table(
    "jobs",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("request", JSON, nullable=False),
    Column("state", Text, nullable=False, index=True),
    Column("steps", JSON, nullable=False),
    Column("message", Text),
    Column("version", JSON(none_as_null=True)),
    Column("attempts", Integer, nullable=False),
    Column("schedule", Text),
    Column("actor", Text, nullable=False),
    Column("created_at", Moment, nullable=False),
    Column("started_at", Moment),
    Column("finished_at", Moment),
    Column("due_at", Moment, nullable=False),  # when a queued job may start, or a running job's lease ends
    Column("holder", Text),
    Column("published", Boolean, nullable=False),
    sqlite_autoincrement=True,
    info={"transient": True},
)
schedules = Table(
    "schedules",
    metadata,
    Column("name", Text, primary_key=True),
    Column("schedule", JSON, nullable=False),
    Column("next_at", Moment, nullable=False),
)
_SHOWN = [column for column in jobs.c if column.name not in ("due_at", "holder", "published")]


@dataclass(frozen=True)
class Lease:
    """The right to run one attempt. `holder` is new for each, so a worker that was given up on can change nothing."""

    job_id: int
    holder: str


def add(connection: Connection, request: JobRequest, actor: str, now: datetime, schedule: str | None = None) -> int:
    fresh = {"state": "queued", "steps": [], "attempts": 0, "published": False, "created_at": now, "due_at": now}
    row = {"request": request.model_dump(mode="json", exclude_defaults=True), "actor": actor, "schedule": schedule}
    return int(connection.execute(insert(jobs).values(**row, **fresh).returning(jobs.c.id)).scalar_one())


def get(connection: Connection, job_id: int) -> Job:
    for job in _select(connection, 1, jobs.c.id == job_id) if 0 < job_id < 2**31 else ():
        return job
    raise NotFound(f"There is no job {job_id}.")


def latest(connection: Connection, limit: int, before: int | None = None, state: State | None = None) -> list[Job]:
    conditions = [*([jobs.c.id < before] if before else []), *([jobs.c.state == state] if state else [])]
    return _select(connection, limit, *conditions)


def _select(connection: Connection, limit: int | None, *conditions: ColumnElement[bool]) -> list[Job]:
    query = select(*_SHOWN).where(*conditions).order_by(jobs.c.id.desc()).limit(limit)
    return [Job(**row) for row in connection.execute(query).mappings()]


def unfinished(connection: Connection) -> list[Job]:
    return _select(connection, None, jobs.c.state.in_(UNFINISHED))


def data_read_by(connection: Connection, kind: str) -> set[str]:
    """The uploads and sources that a job of this kind has read, or that a schedule is to read."""
    query = select(jobs.c.request["data"].as_string()).where(jobs.c.request["kind"].as_string() == kind).distinct()
    planned = {each.job.data for each in every_schedule(connection) if each.job.kind == kind}
    return planned.union(connection.scalars(query))


def count_unfinished(connection: Connection, schedule: str | None = None) -> int:
    query = select(func.count()).where(jobs.c.state.in_(UNFINISHED))
    return connection.execute(query.where(jobs.c.schedule == schedule) if schedule else query).scalar_one()


def due(connection: Connection, state: State, now: datetime) -> list[Lease]:
    """Queued jobs that may start, or running ones whose lease has ended. Oldest first."""
    query = select(jobs.c.id, jobs.c.holder).where(jobs.c.state == state, jobs.c.due_at <= now).order_by(jobs.c.id)
    return [Lease(*row) for row in connection.execute(query)]


def claim(connection: Connection, lease: Lease, now: datetime, until: datetime) -> bool:
    begun: dict[str, Any] = {
        "state": "running",
        "attempts": jobs.c.attempts + 1,
        "steps": [],
        "message": None,
        "started_at": now,
    }
    free = (jobs.c.state == "queued") & (jobs.c.due_at <= now)
    return _update(connection, lease.job_id, free, holder=lease.holder, due_at=until, **begun)


def change(connection: Connection, lease: Lease, **values: Any) -> bool:
    """False, with nothing changed, if the job was cancelled, has ended, or has gone to another worker."""
    return _update(connection, lease.job_id, _held(lease), **values)


def lock(connection: Connection, lease: Lease) -> Any:
    """The row's `attempts`, `due_at` and `published`, kept so until the transaction ends; None if the lease is lost."""
    query = select(jobs.c.attempts, jobs.c.due_at, jobs.c.published).where(jobs.c.id == lease.job_id, _held(lease))
    return connection.execute(query.with_for_update()).first()


def cancel(connection: Connection, job_id: int, now: datetime, message: str) -> bool:
    stoppable = jobs.c.state.in_(UNFINISHED) & ~jobs.c.published
    return _update(connection, job_id, stoppable, state="cancelled", finished_at=now, message=message)


def _held(lease: Lease) -> ColumnElement[bool]:
    return (jobs.c.state == "running") & (jobs.c.holder == lease.holder)


def _update(connection: Connection, job_id: int, condition: ColumnElement[bool], **values: Any) -> bool:
    return bool(connection.execute(update(jobs).where(jobs.c.id == job_id, condition).values(values)).rowcount)


def prune(connection: Connection, finished_before: datetime, kept: int) -> None:
    newest = select(jobs.c.id).order_by(jobs.c.id.desc()).limit(kept).correlate(None)
    surplus = (jobs.c.finished_at < finished_before) | jobs.c.id.not_in(newest)
    connection.execute(delete(jobs).where(jobs.c.state.not_in(UNFINISHED), surplus))


def blank_messages(connection: Connection, is_doomed: Callable[[str], bool], instead: str) -> None:
    for message in filter(is_doomed, connection.scalars(select(jobs.c.message).where(jobs.c.message != "")).all()):
        connection.execute(update(jobs).where(jobs.c.message == message).values(message=instead))


def every_schedule(connection: Connection) -> list[Scheduled]:
    rows = connection.execute(select(schedules).order_by(schedules.c.name))
    return [Scheduled(name=row.name, next_at=row.next_at, **row.schedule) for row in rows]


def due_schedules(connection: Connection, now: datetime) -> list[tuple[str, datetime, Any]]:
    """The name of each, when it came due, and its `Schedule` as stored, which this host may be unable to read."""
    query = select(*schedules.c["name", "next_at", "schedule"]).where(schedules.c.next_at <= now)
    return list(map(tuple, connection.execute(query.order_by(schedules.c.name))))


def put_schedule(connection: Connection, name: str, schedule: Schedule, next_at: datetime) -> None:
    plan = schedule.model_dump(mode="json", exclude_defaults=True)
    put_row(connection, schedules, name=name, schedule=plan, next_at=next_at)


def advance(connection: Connection, name: str, due_at: datetime, next_at: datetime) -> bool:
    """True for only one of those who saw the schedule come due."""
    unchanged = (schedules.c.name == name) & (schedules.c.next_at == due_at)
    return bool(connection.execute(update(schedules).where(unchanged).values(next_at=next_at)).rowcount)


def delete_schedule(connection: Connection, name: str) -> None:
    if not connection.execute(delete(schedules).where(schedules.c.name == name)).rowcount:
        raise NotFound.among("schedule", name, connection.scalars(select(schedules.c.name)))
