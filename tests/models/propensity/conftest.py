import pytest
from threadpoolctl import threadpool_limits

from penchant_models.propensity.config import PropensityConfig
from penchant_models.propensity.fit import fit
from tests.models.propensity.visits import simulate


@pytest.fixture(autouse=True, scope="package")
def one_thread():
    """On tables this small, threads only spin."""
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def visits():
    return simulate()


@pytest.fixture(scope="session")
def model(visits):
    return fit(visits, PropensityConfig(target="bought", offer="bag"))
