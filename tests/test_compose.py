"""What the compose file asks of whoever runs it. `tests/image.py` replays the file itself."""

import re
import subprocess

import pytest

from tests.manual import ROOT

COMPOSE = (ROOT / "docker-compose.yml").read_text()


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="This is no clone.")
def test_git_ignores_the_data_and_secrets_that_are_put_beside_the_file():
    paths = [f"{folder}/sources.toml" for folder in re.findall(r"- \./(\w+):", COMPOSE)] + [".env"]
    ignored = subprocess.run(["git", "check-ignore", *paths], cwd=ROOT, capture_output=True, text=True)
    assert ignored.stdout.split() == paths == ["sources/sources.toml", ".env"]


def test_the_manual_names_the_version_that_an_optional_env_file_needs():
    assert ("required: false" in COMPOSE) == ("Compose 2.24" in (ROOT / "docs/operate/deployment.md").read_text())
