import json
import os
from pathlib import Path

import hypothesis
import pytest
from typer.testing import CliRunner

from penchant.cli.main import build_app
from penchant.domain.settings import Settings
from penchant.operations.installation import Installation
from tests.services import Postgres, Redis

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
hypothesis.settings.load_profile("seeded")

DATA = Path(os.environ.get("PENCHANT_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def real_data():
    """`real_data(name)` is the path of a public data set that may not be redistributed with the project."""

    def find(name):
        if not (DATA / name).exists():
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not in {DATA}")
        return DATA / name

    return find


@pytest.fixture(autouse=True)
def _own_installation(monkeypatch, tmp_path):
    """No test can reach the installation of whoever runs it."""
    for name in [name for name in os.environ if name.startswith("PENCHANT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PENCHANT_HOME", str(tmp_path / "home"))


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def redis_server():
    with Redis() as server:
        yield server


@pytest.fixture(params=["embedded", "production"])
def both_storages(request, monkeypatch, _own_installation):
    """Runs a test twice: with nothing configured, and on an empty Postgres and Redis."""
    if request.param == "production":
        monkeypatch.setenv("PENCHANT_DATABASE_URL", request.getfixturevalue("postgres").new_database())
        server = request.getfixturevalue("redis_server")
        with server.client() as client:
            client.flushall()
        monkeypatch.setenv("PENCHANT_REDIS_URL", server.url())
    return request.param


@pytest.fixture
def settings(request, _own_installation):
    if "both_storages" in request.fixturenames:
        request.getfixturevalue("both_storages")
    return Settings()


@pytest.fixture
def installation(settings):
    installation = Installation.open(settings, "tester")
    yield installation
    installation.database.close()


class CommandLine:
    """Runs `penchant` in this process."""

    def __call__(self, *arguments, status=0):
        words = [str(argument) for argument in arguments]
        result = CliRunner().invoke(build_app(words), words, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    def json(self, *arguments, status=0):
        return json.loads(self(*arguments, "--json", status=status).stdout)


@pytest.fixture(scope="session")
def cli():
    return CommandLine()
