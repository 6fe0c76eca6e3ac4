import numpy as np
import polars as pl
import pytest

from penchant_models.audiences.labelled import Labelled


@pytest.fixture(scope="session")
def airline(real_data):
    return pl.read_csv(real_data("airline_bookings.csv").read_text("latin-1").encode())


@pytest.fixture(scope="session")
def visitors():
    random = np.random.default_rng(0)
    rows = 12_000
    return pl.DataFrame(
        {
            "stay": random.integers(1, 41, rows),
            "fare": random.lognormal(5, 0.7, rows),
            "channel": random.choice(["App", "Store", "Web"], rows),
            "route": random.choice([f"R{number}" for number in range(40)], rows),
            "member": random.random(rows) < 0.3,
        }
    )


@pytest.fixture(scope="session")
def labelled():
    """`labelled(frame, chance)`: outcomes drawn from the expression `chance`, and a model that knows it."""

    def make(frame, chance, weights=None):
        random = np.random.default_rng(1)
        scores = frame.select(chance).to_series().to_numpy()
        return Labelled(frame, random.random(len(frame)) < scores, np.arange(len(frame)) % 3 == 0, weights, scores)

    return make
