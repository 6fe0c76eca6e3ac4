"""Private Postgres and Redis servers on 127.0.0.1, which a test may stop, freeze and start again."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import psutil
import psycopg
import pytest
import redis


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, seconds=30, errors=()):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + seconds
    while True:
        with suppress(*errors):
            if value := condition():
                return value
        assert time.monotonic() < deadline, f"still not so after {seconds} seconds"
        time.sleep(0.02)


def program(name):
    """Debian keeps the programs of Postgres and PgBouncer off a user's PATH."""
    found = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    found = found or max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), default=None)
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return str(found)


class Service:
    """A context manager. It keeps its port and its folder across `stop` and `start`."""

    user = None
    stop_signal = abandon_signal = signal.SIGKILL

    def __enter__(self):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="penchant-test-"))
        self.prepare()
        self.start()
        return self

    def __exit__(self, *_):
        self.process.send_signal(self.abandon_signal)
        self.process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

    def prepare(self):
        pass

    def start(self):
        self.process = subprocess.Popen(
            self.command(), cwd=self.folder, user=self.user, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        wait_until(self.answers, errors=(psycopg.OperationalError, redis.RedisError))

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait()

    @contextmanager
    def frozen(self):
        """Connections stay open, and nothing answers."""
        parent = psutil.Process(self.process.pid)
        parent.suspend()
        children = parent.children(recursive=True)
        try:
            for child in children:
                with suppress(psutil.NoSuchProcess):
                    child.suspend()
            yield
        finally:
            for process in (*children, parent):
                with suppress(psutil.NoSuchProcess):
                    process.resume()


class Postgres(Service):
    user = "nobody" if os.geteuid() == 0 else None  # Postgres refuses to run as root
    stop_signal = signal.SIGINT
    abandon_signal = signal.SIGQUIT  # spares the final write to disk

    def prepare(self):
        if self.user:
            shutil.chown(self.folder, self.user)
        options = ["--no-sync", "--auth=trust", "--username=penchant", "--encoding=UTF8", "--locale=C"]
        subprocess.run(
            [program("initdb"), *options, "data"], cwd=self.folder, user=self.user, check=True, capture_output=True
        )

    def command(self):
        """`-F` spares the waits for the disk, which matter only if the machine itself stops."""
        return [program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-F"]

    def url(self, database="postgres"):
        return f"postgresql://penchant@127.0.0.1:{self.port}/{database}"

    def answers(self):
        psycopg.connect(self.url()).close()
        return True

    def new_database(self, copy_of="template1"):
        """The URL of a database, which is empty unless `copy_of` names another."""
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {copy_of}")
        return self.url(name)

    def drop(self, url):
        """Files that are deleted at once never reach the disk."""
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")


class Redis(Service):
    """Keeps nothing on disk, so it comes back empty."""

    def __init__(self, *options):
        self.options = options

    def command(self):
        return [program("redis-server"), "--bind", "127.0.0.1", "--port", str(self.port), "--save", "", *self.options]

    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    def client(self):
        return redis.Redis.from_url(self.url())

    def answers(self):
        with self.client() as client:
            return client.ping()


class Sentinel(Redis):
    """Watches one primary, under the name `shop`."""

    def __init__(self, primary):
        super().__init__()
        self.primary = primary

    def prepare(self):
        (self.folder / "sentinel.conf").write_text(
            f"bind 127.0.0.1\nport {self.port}\nsentinel monitor shop 127.0.0.1 {self.primary.port} 1\n"
        )

    def command(self):
        return [program("redis-server"), "sentinel.conf", "--sentinel"]


class PgBouncer(Service):
    """Pools the connections to a Postgres by transaction, and hands each to another server in turn."""

    user = Postgres.user

    def __init__(self, postgres):
        self.postgres = postgres

    def prepare(self):
        self.folder.chmod(0o755)
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.postgres.port} user=penchant\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\nserver_round_robin = 1\n"
        )

    def command(self):
        return [program("pgbouncer"), "pgbouncer.ini"]

    url, answers = Postgres.url, Postgres.answers


def share_the_clock(monkeypatch):
    """Has Postgres seem to keep this process's time, so that it travels with `time_machine`."""
    monkeypatch.setattr("penchant.storage.clock.now", lambda _: datetime.now(UTC))
    monkeypatch.setattr("penchant.storage.clock.Clock.set", lambda *_: 0)
