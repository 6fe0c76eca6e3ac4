"""A Penchant server on 127.0.0.1, in a thread of this process or in a process of its own."""

import asyncio
import os
import socket
import subprocess
import sys
import threading
import uuid
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property

import httpx
import uvicorn
from sqlalchemy import select

from penchant.api.app import create_app
from penchant.domain.errors import Conflict
from penchant.domain.keys import KeyOptions
from penchant.operations import keys
from penchant.storage.displays import events_and_displays
from penchant.storage.hot.claim import sole_server
from penchant.storage.results import hourly
from tests.services import Redis, free_port, wait_until

ORIGIN = "https://shop.example"


class Server:
    """A context manager. `http` has a server key, and `admin` an admin key and `/v1/admin` as its base."""

    def __init__(self, installation):
        self.installation = installation

    def __enter__(self):
        self._clients = ExitStack()
        self.start()
        return self

    def __exit__(self, *_):
        self._clients.close()
        self.stop()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def key(self, role, **options):
        return keys.create(self.installation, KeyOptions(role=role, **options))

    def client(self, key=None, base="", **headers):
        headers |= {"Authorization": f"Bearer {key}"} if key else {}
        # Plain HTTP needs no certificates, whose loading takes longer than most tests.
        client = httpx.Client(base_url=self.url + base, headers=headers, timeout=120, verify=False, trust_env=False)
        return self._clients.enter_context(client)

    def browser(self, **options):
        """A client with a new browser key, which is its `.key`."""
        key = self.key("browser", origin=[ORIGIN], **options)
        client = self.client(key.key, Origin=ORIGIN)
        client.key = key
        return client

    @cached_property
    def http(self):
        return self.client(self.key("server").key)

    @cached_property
    def admin(self):
        return self.client(self.key("admin").key, "/v1/admin")

    def decide(self, client=None, status=200, **body):
        """In a new session, unless one is named."""
        return _checked((client or self.http).post("/v1/decide", json={"session_id": _new_id(), **body}), status)

    def events(self, *events, client=None, status=200, **batch):
        """Each gets a new id, unless it has one."""
        body = {"events": [{"id": _new_id(), **event} for event in events], **batch}
        return _checked((client or self.http).post("/v1/events", json=body), status)

    def rows(self, table):
        with self.installation.database.read() as connection:
            return connection.execute(select(table).order_by(*table.primary_key)).all()

    def received(self):
        """The events and the displays, in the order in which they came."""
        with self.installation.database.read() as connection:
            return connection.execute(select(events_and_displays()).order_by("received_at")).all()


class ThreadServer(Server):
    """Starts in a fraction of a second. Unless `settings` say otherwise, it does not degrade on a busy machine."""

    def __init__(self, installation, **settings):
        super().__init__(installation)
        self.app = create_app(installation.settings.model_copy(update={"decision_deadline_ms": 30_000, **settings}))
        self.engine = self.app.engine

    def start(self):
        self._claim = ExitStack()
        if not self.engine.settings.redis_url:  # as `penchant serve` does, so that erasures and restores wait for it
            with suppress(Conflict):  # a test may start a second beside it
                self._claim.enter_context(sole_server(self.engine.settings.home, wait_seconds=0))
        listener = socket.create_server(("127.0.0.1", 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port = listener.getsockname()[1]
        self._server = uvicorn.Server(uvicorn.Config(self.app, log_config=None, access_log=False, ws="none"))

        async def serve():
            self._loop = asyncio.get_running_loop()
            await self._server.serve([listener])

        self._thread = threading.Thread(target=lambda: asyncio.run(serve()), daemon=True)
        self._thread.start()
        wait_until(lambda: self._server.started or not self._thread.is_alive())
        assert self._server.started

    def stop(self):
        self._server.should_exit = True
        self._thread.join()
        self._claim.close()

    def call(self, coroutine):
        """Runs a coroutine on the server's own event loop."""
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def catch_up(self):
        """Takes up what a command has changed, without waiting for the next look. The admin API needs none of this."""
        self.call(self.engine.watcher.catch_up())

    def close_the_hour(self):
        """Adds up the running hour too. The server's own first turn would take that back, so it goes first."""
        wait_until(lambda: "add up results" in self.engine.duties)
        hourly.add_up(self.installation.database, self.installation.settings, self.installation.now() + 2 * hourly.HOUR)


class ProcessServer(Server):
    """`penchant serve` itself, with its log in the file `log`. It keeps its port across `stop` and `start`."""

    def __init__(self, installation, *arguments, **settings):
        super().__init__(installation)
        self.port, self._arguments = free_port(), arguments
        given = installation.settings.model_dump(exclude_none=True) | settings
        self._environment = os.environ | {f"PENCHANT_{name.upper()}": str(value) for name, value in given.items()}
        self.log = installation.settings.home.with_name(f"server-{self.port}.log")

    def start(self):
        command = [sys.executable, "-m", "penchant", "serve", "--port", str(self.port), *map(str, self._arguments)]
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(command, env=self._environment, stdout=log, stderr=log)
        health = self.client()
        wait_until(lambda: self.process.poll() is not None or health.get("/healthz"), 120, [httpx.TransportError])
        assert self.process.poll() is None, self.log.read_text()

    def stop(self):
        self.process.terminate()
        return self.process.wait()


@contextmanager
def redis_cluster():
    """Three primaries that share the slots."""
    with ExitStack() as stack:
        buses = [str(free_port()) for _ in range(3)]
        nodes = [stack.enter_context(Redis("--cluster-enabled", "yes", "--cluster-port", bus)) for bus in buses]
        clients = [stack.enter_context(node.client()) for node in nodes]
        for number, client in enumerate(clients):
            client.execute_command("CLUSTER", "ADDSLOTSRANGE", number * 5462, min(number * 5462 + 5461, 16383))
            client.execute_command("CLUSTER", "SET-CONFIG-EPOCH", number + 1)
        for number, client in enumerate(clients):
            client.execute_command("CLUSTER", "MEET", "127.0.0.1", nodes[number - 1].port, buses[number - 1])
        wait_until(lambda: all(b"cluster_state:ok" in client.execute_command("CLUSTER", "INFO") for client in clients))
        yield nodes


def _new_id():
    return uuid.uuid4().hex


def _checked(response, status):
    assert response.status_code == status, response.text
    return response.json()
