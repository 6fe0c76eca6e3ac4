import pytest

from tests.servers import ThreadServer


@pytest.fixture
def server(installation):
    """A running server on the test's own installation. With `both_storages`, on each kind in turn."""
    with ThreadServer(installation) as running:
        yield running
