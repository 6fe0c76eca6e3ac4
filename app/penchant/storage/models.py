"""Models and their versions. A version is a draft, which nothing can see, until it is given its number."""

from collections.abc import Iterator
from datetime import datetime

from sqlalchemy import (
    Boolean,
    Column,
    ColumnElement,
    Connection,
    Integer,
    LargeBinary,
    Table,
    Text,
    UniqueConstraint,
    delete,
    false,
    func,
    insert,
    select,
    update,
)

from penchant.domain.errors import Conflict, NotFound
from penchant.domain.versions import FORMAT, Gate, Version
from penchant.storage.metadata import Moment, metadata, upsert
from penchant_models.errors import Option
from penchant_models.saved import Saved
from penchant_models.values import fold

models = Table(
    "models",
    metadata,
    Column("name", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("last_version", Integer, nullable=False),
    Column("live_version_id", Integer),
    Column("paused", Boolean, nullable=False, server_default=false()),
    Column("seniority", Integer, nullable=False, server_default="0"),
)
model_versions = Table(
    "model_versions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("model", Text, nullable=False),
    Column("version", Integer),
    Column("format", Integer, nullable=False),
    Column("trained_at", Moment, nullable=False),
    Column("gate_passed", Boolean, nullable=False),
    Column("gate_reason", Text, nullable=False),
    Column("replaced", Integer),
    Column("waiting", Text),
    UniqueConstraint("model", "version"),
    sqlite_autoincrement=True,
)


def version_column() -> Column[int]:
    """The first column of each table whose rows belong to a version, and are pruned with it."""
    return Column("version_id", Integer, primary_key=True, autoincrement=False, info={"owner": True})


def belongs_to_version(table: Table) -> bool:
    return "owner" in table.c[0].info


version_parts = Table(
    "version_parts",
    metadata,
    version_column(),
    Column("part", Text, primary_key=True),
    Column("piece", Integer, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)
PIECE_BYTES = 4_000_000


def _select(connection: Connection, *conditions: ColumnElement[bool]) -> list[Version]:
    query = (
        select(model_versions, *models.c["kind", "live_version_id", "paused", "seniority"])
        .join(models, models.c.name == model_versions.c.model)
        .where(model_versions.c.version.is_not(None), *conditions)
        .order_by(model_versions.c.model, model_versions.c.version.desc())
    )
    return [
        Version(
            id=row.id,
            name=row.model,
            kind=row.kind,
            version=row.version,
            live=row.id == row.live_version_id,
            gate=Gate(passed=row.gate_passed, reason=row.gate_reason),
            trained_at=row.trained_at,
            format=row.format,
            replaced=row.replaced,
            waiting=row.waiting,
            paused=row.paused,
            seniority=row.seniority,
        )
        for row in connection.execute(query)
    ]


def versions(connection: Connection, name: str | None = None) -> list[Version]:
    """The versions of one model or of all, newest first."""
    return _select(connection) if name is None else _select(connection, models.c.name == name)


def live_versions(connection: Connection) -> list[Version]:
    return _select(connection, models.c.live_version_id == model_versions.c.id)


def live_names(connection: Connection, kind: str) -> list[str]:
    """The live models of a kind, the main one first."""
    live = _select(connection, models.c.live_version_id == model_versions.c.id, models.c.kind == kind)
    return [version.name for version in sorted(live, key=lambda version: version.rank)]


def find(connection: Connection, name: str, number: int | None = None) -> Version:
    """The version of that number; without one the live version, or else the newest."""
    known = versions(connection, name)
    if not known:
        raise NotFound.among("model", name, connection.scalars(select(models.c.name)))
    if number is None:
        return next((version for version in known if version.live), known[0])
    for version in known:
        if version.version == number:
            return version
    raise NotFound.among(f"{name} version", str(number), (str(version.version) for version in known))


def read_part(connection: Connection, version: Version, part: str) -> bytes | None:
    if version.format > FORMAT:
        raise Conflict(
            f"{version.title} has format {version.format}, and this release of Penchant "
            f"opens formats up to {FORMAT}. Upgrade Penchant."
        )
    return part_bytes(connection, version.id, part) or None


def part_bytes(connection: Connection, version_id: int, part: str) -> bytes:
    """Reads a part of a version or of a draft, in whatever format it has."""
    query = select(version_parts.c.data).filter_by(version_id=version_id, part=part).order_by(version_parts.c.piece)
    return b"".join(connection.scalars(query))


def read_scorer(connection: Connection, version: Version) -> Saved | None:
    data = read_part(connection, version, "scorer")
    return None if data is None else Saved.from_bytes(data)


def shared_customers(connection: Connection, table: str, new: Version, live: Version) -> tuple[int, int]:
    """How many of the live version's customers in that table the new version has too, and how many there are."""
    old, own = metadata.tables[table].alias(), metadata.tables[table].alias()
    both = old.outerjoin(own, (own.c.version_id == new.id) & (own.c.customer_id == old.c.customer_id))
    query = select(func.count(own.c.customer_id), func.count()).select_from(both).where(old.c.version_id == live.id)
    shared, known = connection.execute(query).one()
    return shared, known


def add_draft(connection: Connection, name: str, gate: Gate, at: datetime) -> int:
    row = {"model": name, "format": FORMAT, "trained_at": at, "gate_passed": gate.passed, "gate_reason": gate.reason}
    return int(connection.execute(insert(model_versions).values(row).returning(model_versions.c.id)).scalar_one())


def pieces(data: bytes) -> Iterator[tuple[int, bytes]]:
    """A part cut so small that writing one piece does not hold up the journal."""
    return enumerate(data[start : start + PIECE_BYTES] for start in range(0, len(data), PIECE_BYTES))


def add_piece(connection: Connection, version_id: int, part: str, piece: int, data: bytes) -> None:
    connection.execute(insert(version_parts).values(version_id=version_id, part=part, piece=piece, data=data))


def check_name(connection: Connection, name: str, kind: str) -> None:
    """Rules ignore letter case, so they could not tell `score.Hotel` from `score.hotel`."""
    kinds = {row.name: row.kind for row in connection.execute(select(*models.c["name", "kind"]))}
    if kinds.get(name, kind) != kind:
        raise Conflict(
            f"{name!r} is a {kinds[name]} model. Give this {kind} model another name with {Option('name')}.", "name"
        )
    if name not in kinds and (alike := next((known for known in kinds if fold(known) == fold(name)), None)):
        raise Conflict(
            f"{name!r} is too like the model {alike!r}. For a new version of that, use {Option('name', alike)}; "
            "otherwise choose another name.",
            "name",
        )


def number_draft(connection: Connection, draft_id: int, name: str, kind: str) -> Version:
    check_name(connection, name, kind)
    statement = upsert(connection, models).values(name=name, kind=kind, last_version=1)
    statement = statement.on_conflict_do_update(
        index_elements=["name"], set_={"last_version": models.c.last_version + 1}
    )
    number = connection.execute(statement.returning(models.c.last_version)).scalar_one()
    connection.execute(update(model_versions).filter_by(id=draft_id).values(version=number))
    return find(connection, name, number)


def point_at(connection: Connection, version: Version, replaced: int | None) -> None:
    own, latest = update(models).filter_by(name=version.name), connection.scalar(select(func.max(models.c.seniority)))
    connection.execute(own.filter_by(live_version_id=None).values(seniority=(latest or 0) + 1))
    connection.execute(own.values(live_version_id=version.id))
    connection.execute(update(model_versions).filter_by(id=version.id).values(replaced=replaced, waiting=None))


def lock(connection: Connection, name: str) -> None:
    """Locks a model until the transaction ends. On SQLite, every writer runs alone anyway."""
    connection.execute(select(models.c.name).filter_by(name=name).with_for_update())


def keep_waiting(connection: Connection, version: Version, reason: str) -> None:
    connection.execute(update(model_versions).filter_by(id=version.id).values(waiting=reason))


def pause(connection: Connection, name: str, *, paused: bool) -> None:
    connection.execute(update(models).filter_by(name=name).values(paused=paused))


def withdraw(connection: Connection, version_ids: list[int]) -> None:
    """Turns versions back into drafts, which vanish at once and can then be deleted at leisure."""
    connection.execute(update(model_versions).where(model_versions.c.id.in_(version_ids)).values(version=None))


def remove_model(connection: Connection, name: str) -> None:
    connection.execute(delete(models).filter_by(name=name))


def drafts_before(connection: Connection, moment: datetime) -> list[int]:
    old = model_versions.c.version.is_(None) & (model_versions.c.trained_at < moment)
    return list(connection.scalars(select(model_versions.c.id).where(old)))
