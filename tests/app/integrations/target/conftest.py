import pytest

from tests.app.integrations.target.calls import EXTRAS, LONG, Target


@pytest.fixture
def target(server, shop):
    """Under a server key, with the placement `extras`."""
    shop.site([LONG], [EXTRAS])
    return Target(server)
