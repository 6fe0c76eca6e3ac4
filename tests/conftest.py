import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

DATA = Path(os.environ.get("PENCHANT_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def real_data():
    """`real_data(name)` is the path of a public data set that may not be redistributed with the project."""

    def find(name):
        if not (DATA / name).exists():
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not in {DATA}")
        return DATA / name

    return find
