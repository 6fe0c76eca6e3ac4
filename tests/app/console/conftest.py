import pytest
from playwright.sync_api import expect

from penchant.domain.settings import Settings
from penchant.operations import backup
from penchant.operations.installation import Installation
from penchant.operations.webhooks import manage
from tests.browser import signed_in_client, signed_in_tab
from tests.released import RELEASE
from tests.servers import ThreadServer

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
    """One server for a file's tests, on the release's backup: a model of each kind, people, traffic, and no webhook."""
    installation = Installation.open(Settings.model_construct(home=tmp_path_factory.mktemp("released")), "tester")
    backup.restore(installation, RELEASE / "penchant.backup")
    for webhook in manage.every(installation):
        manage.delete(installation, webhook.id)
    with ThreadServer(installation, run_jobs=False) as running:
        yield running
    installation.database.close()
