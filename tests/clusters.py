"""A Dask scheduler, its workers and an S3-compatible store, each a process of its own on 127.0.0.1."""

import os
import socket
import sys
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

from distributed import Client

from tests.services import Service, wait_until

_LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class _Listening(Service):
    def answers(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Scheduler(_Listening):
    def command(self):
        return [sys.executable, "-m", "dask", "scheduler", *_LOCAL, "--port", str(self.port)]

    @property
    def address(self):
        return f"tcp://127.0.0.1:{self.port}"


class Worker(_Listening):
    def __init__(self, scheduler):
        self.scheduler = scheduler

    def command(self):
        options = ["--no-nanny", "--nthreads", "1", "--worker-port", str(self.port), "--local-directory", "."]
        return [sys.executable, "-m", "dask", "worker", self.scheduler.address, *_LOCAL, *options]


class Dask:
    """A context manager: a scheduler with two workers."""

    def __enter__(self):
        with ExitStack() as stack:
            scheduler = stack.enter_context(Scheduler())
            self.address, self.workers = scheduler.address, [stack.enter_context(Worker(scheduler)) for _ in range(2)]
            self.client = stack.enter_context(Client(self.address, set_as_default=False))
            self.mend()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def mend(self):
        """Starts any worker that was stopped."""
        for worker in self.workers:
            if worker.process.poll() is not None:
                worker.start()
        wait_until(lambda: len(self.client.nthreads()) == len(self.workers))


class _Moto(_Listening):
    def command(self):
        return [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", str(self.port)]


@contextmanager
def object_store():
    """Within this, and in processes started within it, s3:// means a server of our own, with the bucket `shop`."""
    import s3fs

    outside = {name: value for name, value in os.environ.items() if not name.startswith(("AWS_", "FSSPEC_"))}
    own = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_DEFAULT_REGION": "us-east-1"}
    own |= {
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    with patch.dict(os.environ, outside | own, clear=True), _Moto() as server:
        os.environ["AWS_ENDPOINT_URL"] = endpoint = f"http://127.0.0.1:{server.port}"
        s3fs.S3FileSystem.clear_instance_cache()
        store = s3fs.S3FileSystem(use_listings_cache=False)
        assert store.s3.meta.endpoint_url == endpoint
        store.mkdir("shop")
        yield store
        s3fs.S3FileSystem.clear_instance_cache()
