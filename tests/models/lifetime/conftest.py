import polars as pl
import pytest

from penchant_models.lifetime.config import LifetimeConfig
from penchant_models.lifetime.fit import fit
from penchant_models.lifetime.simulate import simulate_purchases


@pytest.fixture(scope="session")
def config():
    """Settings for a frame with the simulator's columns."""
    return lambda **settings: LifetimeConfig(customer="customer_id", date="timestamp", amount="amount", **settings)


@pytest.fixture(scope="session")
def log():
    """Simulated purchases through 2026-12-31."""
    return simulate_purchases(2000, seed=1)


@pytest.fixture(scope="session")
def fitted(log, config):
    return fit(log, config())


@pytest.fixture(scope="session")
def with_lines(log):
    """The simulated log plus some (customer, ISO date, amount) lines."""

    def extend(*lines):
        extra = pl.DataFrame(lines, {"customer_id": pl.String, "timestamp": pl.String, "amount": float}, orient="row")
        return pl.concat([log, extra.with_columns(pl.col("timestamp").str.to_datetime(time_unit="ms"))])

    return extend
