import multiprocessing

import pytest

from penchant.operations import pool
from tests.browser import chromium
from tests.servers import ThreadServer
from tests.shop import Shop

multiprocessing.set_forkserver_preload(["tests.warm_pool"])


@pytest.fixture(autouse=True)
def pool_start(monkeypatch):
    """The pool of a server in this process is forked warm. That of `penchant serve` starts as it does for users."""
    monkeypatch.setattr(pool, "START_METHOD", "forkserver")


@pytest.fixture
def server(installation):
    """A running server on the test's own installation. With `both_storages`, on each kind in turn."""
    with ThreadServer(installation) as running:
        yield running


@pytest.fixture
def shop(server):
    """Sets up models, items and placements, each of which the server has taken up when the call returns."""
    return Shop(server.installation, server.catch_up)


@pytest.fixture(scope="module")
def browser():
    """Playwright keeps an event loop running in this thread, so it must not outlive the tests that use it."""
    with chromium() as running:
        yield running
