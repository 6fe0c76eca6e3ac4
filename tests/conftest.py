import gc
import json
import os
import shutil
from contextlib import closing
from pathlib import Path

import hypothesis
import pytest
from typer.testing import CliRunner

from penchant.cli.main import build_app
from penchant.domain.settings import Settings
from penchant.operations.installation import Installation
from penchant.storage.database import Database
from tests.services import Postgres, Redis

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
hypothesis.settings.load_profile("seeded")

DATA = Path(os.environ.get("PENCHANT_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))

LONGEST = ("test_guides.py", "test_demo.py", "test_cluster.py", "test_journeys.py", "test_real_tasks.py")
"""These files run first, so that no worker is left to finish one alone."""


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.name not in LONGEST)


def pytest_collection_finish():
    """The libraries are millions of objects that never die, which the collector need not walk again and again."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than the cores, since tests often wait for a server."""
    return os.cpu_count() + 1


@pytest.fixture(scope="session")
def real_data():
    """`real_data(name)` is the path of a public data set that may not be redistributed with the project.

    Without their folder, a test is skipped. In CI, a folder that lacks the file is a failure.
    """

    def find(name):
        if not (DATA / name).exists():
            (pytest.fail if os.environ.get("CI") and DATA.exists() else pytest.skip)(f"{name} is not in {DATA}")
        return DATA / name

    return find


@pytest.fixture(autouse=True)
def _own_installation(monkeypatch, tmp_path):
    """No test can reach the installation of whoever runs it."""
    for name in [name for name in os.environ if name.startswith("PENCHANT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PENCHANT_HOME", str(tmp_path / "home"))


@pytest.fixture(scope="session")
def _fits():
    return {}


@pytest.fixture
def shared_fits(monkeypatch, _fits):
    """A propensity training takes the fit of an earlier test with the same rows and settings. All else runs as usual.

    It is for tests that need a model, and not for those of how one is fitted.
    """
    from penchant.training.propensity import train

    def fit_once(data, config, progress, fit=train.fit, **others):
        if any(other is not None for other in others.values()):
            return fit(data, config, progress, **others)
        key = repr((config, data.schema)), data.hash_rows().to_numpy().tobytes()
        if key not in _fits:
            _fits[key] = fit(data, config, progress)
        return _fits[key]

    monkeypatch.setattr(train, "fit", fit_once)


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def redis_server():
    with Redis() as server:
        yield server


def _migrate(**settings):
    with closing(Database(Settings.model_construct(**settings))) as database, database.read():
        pass


@pytest.fixture(scope="session")
def _migrated_home(tmp_path_factory):
    _migrate(home=(home := tmp_path_factory.mktemp("migrated")))
    return home


@pytest.fixture(scope="session")
def _migrated_database(postgres):
    _migrate(database_url=(url := postgres.new_database()))
    return url.rpartition("/")[2]


def _starts_migrated(request):
    """A test with an installation gets a copy of a new database, since it would only migrate an empty one again."""
    return "installation" in request.fixturenames and not request.node.get_closest_marker("unmigrated")


@pytest.fixture(params=["embedded", "production"])
def both_storages(request, monkeypatch, _own_installation):
    """Runs a test twice: with nothing configured, and on an empty Postgres and Redis."""
    if request.param == "embedded":
        yield request.param
        return
    postgres, server = map(request.getfixturevalue, ["postgres", "redis_server"])
    original = [request.getfixturevalue("_migrated_database")] if _starts_migrated(request) else []
    monkeypatch.setenv("PENCHANT_DATABASE_URL", url := postgres.new_database(*original))
    with server.client() as client:
        client.flushall()
    monkeypatch.setenv("PENCHANT_REDIS_URL", server.url())
    yield request.param
    postgres.drop(url)


@pytest.fixture
def settings(request, _own_installation):
    if "both_storages" in request.fixturenames:
        request.getfixturevalue("both_storages")
    settings = Settings()
    if _starts_migrated(request) and not settings.database_url and not settings.home.exists():
        shutil.copytree(request.getfixturevalue("_migrated_home"), settings.home)
    return settings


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
