"""Everything that an installation's stores hold, as bytes, read without Penchant's help where that can be done."""

import io
import subprocess
from collections import defaultdict

import polars as pl
import redis
from sqlalchemy import text

from tests.services import program


def dump(installation, server=None):
    settings = installation.settings
    return b"\n".join([_record(settings), *_parquet_parts(installation), *_hot_state(settings, server)])


def _record(settings):
    # By another process: closing SQLite's file in this one would drop the locks of its connections.
    files = ["cat", *settings.home.glob("*.db*")]
    command = [program("pg_dump"), settings.database_url] if settings.database_url else files
    return subprocess.run(command, capture_output=True, check=True).stdout


def _parquet_parts(installation):
    parts = defaultdict(bytes)
    with installation.database.read() as connection:
        for version_id, part, data in connection.execute(
            text("SELECT version_id, part, data FROM version_parts ORDER BY piece")
        ):
            parts[version_id, part] += data
    for data in parts.values():
        yield pl.read_parquet(io.BytesIO(data)).write_json().encode() if data.endswith(b"PAR1") else data


def _hot_state(settings, server):
    if settings.redis_url:
        with redis.Redis.from_url(settings.redis_url) as client:
            return [key + (client.get(key) or b"") for key in client.scan_iter()]
    records = dict(server.engine.hot._records) if server else {}
    return [key.encode() + blob for key, (_, blob) in records.items()]
