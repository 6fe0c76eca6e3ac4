import pytest
from playwright.sync_api import expect

from tests.app.console.setting import serving_the_release
from tests.browser import signed_in_client, signed_in_tab

expect.set_options(timeout=60_000)


@pytest.fixture
def tab(browser, server):
    with signed_in_tab(browser, server) as signed_in:
        yield signed_in


@pytest.fixture
def console(server):
    return signed_in_client(server)


@pytest.fixture(scope="module")
def released_server(tmp_path_factory):
    with serving_the_release(tmp_path_factory.mktemp("released")) as running:
        yield running
