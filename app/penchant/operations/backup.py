"""Backs an installation up to one file, and restores it, to either kind of database."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from sqlalchemy import Column, Connection, MetaData, Table

from penchant.domain.errors import Conflict, Unavailable
from penchant.domain.people import ID_COLUMNS
from penchant.domain.settings import Settings
from penchant.operations import hot_state
from penchant.operations.installation import Installation
from penchant.storage import revisions, revocations, site
from penchant.storage.backup import backup_file, copying
from penchant.storage.backup.backup_file import Batch, Manifest
from penchant.storage.database import Database
from penchant.storage.documents import Documents
from penchant.storage.privacy import erasure, person_search
from penchant.storage.privacy.sqlite_wipe import wipe_deleted
from penchant.storage.schema import metadata
from penchant.storage.webhooks.registry import webhooks
from penchant.tables.replacing import replacing
from penchant_migrations import REVISIONS
from penchant_models.config import Strict
from penchant_models.errors import BadInput, Option


class Copied(Strict):
    taken_at: datetime
    rows: dict[str, int]
    """The number of rows of each table."""


class Restored(Copied):
    erased_again: int
    """Rows of the backup that were left out, because their people have been erased."""


class _Ledger(NamedTuple):
    erasure_keys: list[str]
    erasures: list[dict[str, Any]]
    revocations: list[str]


def back_up(
    installation: Installation, out: Path, *, only_erasures: bool = False, without_journal: bool = False
) -> Copied:
    """One moment of the database, taken without holding up the journal. `out` is replaced only by a whole backup."""
    if out.resolve().parent == installation.settings.home.resolve() and ".db" in out.name:
        raise BadInput(f"{out} would be taken for one of the installation's own databases. Choose another name.", "out")
    counts, taken_at = Counter[str](), installation.now()
    tables = copying.LEDGER if only_erasures else copying.tables(journal=not without_journal)
    with installation.database.read() as connection:
        if not only_erasures and not copying.filled(connection):
            raise Conflict("This installation is empty. Check PENCHANT_HOME and PENCHANT_DATABASE_URL.")
        columns = {table.name: table.c.keys() for table in tables}
        manifest = Manifest(
            taken_at=taken_at, revision=REVISIONS[-1], columns=columns, last_ids=copying.last_ids(connection)
        )
        installation.progress("Copying the tables")
        with replacing(out) as file:
            Path(file.name).chmod(0o600)
            backup_file.write(file, manifest, _counting(_batches(connection, tables), counts))
    return Copied(taken_at=taken_at, rows=counts)


def restore(installation: Installation, path: Path, *, replace: bool = False, erasures: Path | None = None) -> Restored:
    """Restores in one transaction. What is erased or revoked here, in the backup or in `erasures` stays so.

    A backup without the journal leaves the installation's own in place.
    """
    ledgers = [_ledger_in(erasures)] if erasures else []
    counts = Counter[str]()
    hot_state.check(installation)
    with _reading(installation, path) as (manifest, batches), installation.database.write() as connection:
        with connection.begin_nested() as look:
            seems_empty = not copying.filled(connection)
            look.rollback()  # gives up the locks that looking took
        copying.take_over(connection, from_readers=seems_empty)
        if (filled := copying.filled(connection)) and not replace:
            raise Conflict(
                f"This installation is not empty: it has {', '.join(filled)}. To overwrite it, add {Option('replace')}."
            )
        ledgers.append(_Ledger(*erasure.contents(connection), list(revocations.every(connection))))
        seen, used = revisions.current(connection), copying.last_ids(connection)
        own_keys, own_webhooks = site.keys.all(connection), webhooks.all(connection)
        installation.progress("Restoring the tables")
        copying.empty(connection, journal=manifest.has_journal)
        with copying.without_indexes(connection) if seems_empty else nullcontext():
            _load(connection, path, metadata.tables, _counting(batches, counts))
        for ids in used, manifest.last_ids:
            copying.skip_ids(connection, ids)
        for ledger in ledgers:
            erasure.merge(connection, ledger.erasure_keys, ledger.erasures)
            revocations.add(connection, ledger.revocations)
        _keep_secrets(connection, site.keys, own_keys)
        _keep_secrets(connection, webhooks, own_webhooks)
        copying.analyse(connection)
        gone, erased_again = _erase_again(connection, manifest.taken_at)
        copying.outrun(connection, seen)
        installation.log(connection, "restore", f"the backup of {manifest.taken_at:%Y-%m-%d %H:%M:%S} UTC")
    try:
        hot_state.forget(installation, None)
        if erased_again:
            wipe_deleted(installation.database, gone)
    except Unavailable as error:
        raise Unavailable(f"The database is restored, but run this again with {Option('replace')}. {error}") from error
    return Restored(taken_at=manifest.taken_at, rows=counts, erased_again=erased_again)


def _batches(connection: Connection, tables: Iterable[Table]) -> Iterator[Batch]:
    return ((table.name, rows) for table in tables for rows in copying.batches(connection, table))


@contextmanager
def _reading(installation: Installation, path: Path) -> Iterator[tuple[Manifest, Iterator[Batch]]]:
    """The backup's rows, in this release's tables. An earlier release's are migrated in a scratch database."""
    with backup_file.reading(path) as (manifest, batches):
        _check_schema(path, manifest)
        if manifest.revision == REVISIONS[-1]:
            yield manifest, batches
            return
        installation.progress(f"Bringing schema {manifest.revision} up to date")
        tables = {name: Table(name, MetaData(), *map(Column, columns)) for name, columns in manifest.columns.items()}
        with (
            TemporaryDirectory(prefix="penchant-restore-") as folder,
            closing(Database(Settings(home=Path(folder), database_url=None))) as scratch,
        ):
            with scratch.as_of(manifest.revision) as connection:
                _load(connection, path, tables, batches)
            with scratch.read() as connection:
                yield manifest, _batches(connection, copying.tables(journal=manifest.has_journal))


def _counting(batches: Iterable[Batch], counts: Counter[str]) -> Iterator[Batch]:
    for table, rows in batches:
        counts[table] += len(rows)
        yield table, rows


def _check_schema(path: Path, manifest: Manifest) -> None:
    if list(manifest.columns) == [table.name for table in copying.LEDGER]:
        raise BadInput(
            f"{path} holds only erasures and revocations. Give it to {Option('erasures')}, beside a whole backup."
        )
    if manifest.revision not in REVISIONS:
        raise Conflict(f"{path} has schema {manifest.revision}, which this release does not know. Upgrade Penchant.")
    declared = {table.name: table.c.keys() for table in copying.tables(journal=manifest.has_journal)}
    if manifest.revision == REVISIONS[-1] and manifest.columns != declared:
        raise Conflict(f"{path} has another release's tables, though it names this one's schema.")


def _load(connection: Connection, path: Path, tables: Mapping[str, Table], batches: Iterator[Batch]) -> None:
    driver: Any = connection.dialect.loaded_dbapi
    for table, own in groupby(batches, key=lambda batch: batch[0]):
        try:
            copying.load(connection, tables[table], (rows for _, rows in own))
        except BadInput:
            raise
        except Exception as error:
            cause = getattr(error, "orig", error)
            if isinstance(cause, driver.OperationalError):
                raise Unavailable(f"The database failed, and nothing was changed: {cause}") from error
            for _ in batches:
                pass  # damage is the likelier cause, and the checksum is at the end
            why = str(cause).partition("\n")[0]
            raise BadInput(f"The database refuses a row of {table} in {path}: {why}. Nothing was changed.") from error


def _ledger_in(path: Path) -> _Ledger:
    ledger = _Ledger([], [], [])
    with backup_file.reading(path) as (_, batches):
        for table, batch in batches:
            if table == erasure.erasure_keys.name:
                ledger.erasure_keys.extend(secret for (secret,) in batch)
            elif table == revocations.revocations.name:
                ledger.revocations.extend(one for (one,) in batch)
            elif table == erasure.erasures.name:
                ledger.erasures.extend(
                    {"digest": digest, "kind": kind, "at": datetime.fromisoformat(at).replace(tzinfo=UTC)}
                    for digest, kind, at in batch
                )
    return ledger


def _keep_secrets(connection: Connection, documents: Documents[Any], own: Mapping[str, Any]) -> None:
    """The installation's own keys, or webhooks, stay as they are. The backup's join them, unless revoked since."""
    revoked = revocations.every(connection)
    for name, restored in documents.all(connection).items():
        if restored.hash in revoked:
            documents.delete(connection, name)
    for name, document in own.items():
        if document.hash not in revoked:
            documents.put(connection, name, document)


def _erase_again(connection: Connection, taken_at: datetime) -> tuple[set[str], int]:
    """The ids that were found, and the rows that went. What someone did after their erasure stays."""
    gone, count = set[str](), 0
    if not (ledger := erasure.ledger(connection)):
        return gone, count
    from penchant.storage.privacy import version_rows

    for kind in ID_COLUMNS:
        found = {
            one: at for ids in person_search.every_id(connection, kind) for one, at in ledger.erased(kind, ids).items()
        }
        for person_id, at in found.items():
            person = person_search.find(connection, kind, person_id, before=at if at < taken_at else None)
            if person.rows or person.borrowed:
                gone.update(*person.ids.values())
                count += person_search.remove(connection, person).total()
    return gone, count + version_rows.remove_within(connection, version_rows.erased_in(ledger))
