"""Files that are sent in for a job to read. They expire, since they hold people's data."""

import math
import os
import secrets
from datetime import timedelta
from pathlib import Path, PureWindowsPath
from typing import IO

from penchant.domain.errors import Conflict, Forbidden, TooLarge
from penchant.domain.jobs import UPLOAD_PREFIX, Upload
from penchant.operations.installation import Installation
from penchant.storage import jobs, uploads
from penchant_models.errors import BadInput

MAX_BYTES = 2 * 2**30
MAX_TOTAL_BYTES = 20 * 2**30
MAX_UPLOADS = 1000


def save(installation: Installation, filename: str, file: IO[bytes]) -> Upload:
    size, now = file.seek(0, os.SEEK_END), installation.now()
    file.seek(0)
    upload = Upload(
        id=UPLOAD_PREFIX + secrets.token_hex(8),
        filename=_plain_name(filename),
        size_bytes=size,
        created_at=now,
        expires_at=now + timedelta(days=installation.settings.upload_days),
    )
    prune(installation)
    with installation.database.write() as connection:
        _check_room(upload, list(uploads.sizes(connection).values()))
        uploads.begin(connection, upload, by_admin=installation.role == "admin")
    for number in range(_pieces(upload)):
        data = file.read(uploads.PIECE_BYTES)
        with uploads.one_of_many_writes(installation.database) as connection:
            uploads.add_piece(connection, upload.id, number, data)
    with installation.database.write() as connection:
        uploads.complete(connection, upload.id, _pieces(upload))
        installation.log(connection, "upload", upload.title)
    return get(installation, upload.id)


def every(installation: Installation) -> list[Upload]:
    """Lists the uploads that can still be used, newest first."""
    closed = closed_to(installation)
    with installation.database.read() as connection:
        return [upload for upload in uploads.usable(connection, installation.now()) if upload.id not in closed]


def closed_to(installation: Installation) -> set[str]:
    """Admins' uploads, and whatever was imported as customers' traits, unless an admin asks.

    They may hold people's data, which an editor could read by training on them or importing them as items.
    """
    if installation.role == "admin":
        return set()
    with installation.database.read() as connection:
        return uploads.sent_by_admins(connection) | jobs.data_read_by(connection, "customers")


def check_open(installation: Installation, data: str, field: str) -> None:
    if data in closed_to(installation):
        raise Forbidden("Only an admin may use this data, since it may be about people. Upload your own file.", field)


def get(installation: Installation, upload_id: str) -> Upload:
    with installation.database.read() as connection:
        return uploads.get(connection, upload_id, installation.now())


def fetch(installation: Installation, upload_id: str, folder: Path) -> Path:
    """Writes the file below `folder`, under its own name, which is how messages will speak of it."""
    upload = get(installation, upload_id)
    path = folder / upload.id / upload.filename
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as file:
        for number in range(_pieces(upload)):
            with installation.database.read() as connection:
                file.write(uploads.piece(connection, upload.id, number))
    return path


def delete(installation: Installation, upload_id: str) -> None:
    """Refuses to take a file from under a job that is waiting or running."""
    check_open(installation, upload_id, "upload")
    upload = get(installation, upload_id)
    with installation.database.write() as connection:
        for job in jobs.unfinished(connection):
            if upload.id in (job.request.data, *job.request.options.values()):
                raise Conflict(f"Job {job.id} still needs {upload.filename}. Let it finish, or cancel it first.")
        installation.log(connection, "delete upload", upload.title)
    uploads.remove(installation.database, upload.id)


def prune(installation: Installation) -> None:
    """Deletes the uploads that have expired."""
    with installation.database.read() as connection:
        doomed = uploads.sizes(connection, installation.now())
    for upload_id in doomed:
        uploads.remove(installation.database, upload_id)


def _pieces(upload: Upload) -> int:
    return math.ceil(upload.size_bytes / uploads.PIECE_BYTES)


def _plain_name(filename: str) -> str:
    """Without the sender's folders, and short enough for any file system."""
    name = "".join(c if c.isprintable() and c not in ':*?"<>|' else "_" for c in PureWindowsPath(filename).name)
    return name.encode()[-200:].decode(errors="ignore").strip(". ") or "upload"


def _check_room(upload: Upload, kept_sizes: list[int]) -> None:
    if not upload.size_bytes:
        raise BadInput(f"{upload.filename} is empty.", "file")
    if upload.size_bytes > MAX_BYTES:
        raise TooLarge(f"An upload may have {MAX_BYTES:,} bytes. Compress the file, or make it a source.", "file")
    if len(kept_sizes) >= MAX_UPLOADS or sum(kept_sizes) + upload.size_bytes > MAX_TOTAL_BYTES:
        limits = f"{MAX_UPLOADS:,} files and {MAX_TOTAL_BYTES:,} bytes"
        raise TooLarge(f"Uploads are limited to {limits} in all. Delete one first.", "file")
