"""Runs Adobe's Python SDK in the environment that `scripts/test` makes for it."""

import json
import os
import subprocess
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent
PYTHON = FOLDER.parents[1] / ".venv-target" / "bin" / "python"


def run_python_sdk(given):
    """Passes `given` to `target_sdk.py` as JSON on stdin, and returns the JSON on stdout."""
    if not PYTHON.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("scripts/test installs Adobe's Python SDK")
    done = subprocess.run(
        [PYTHON, FOLDER / "target_sdk.py"], input=json.dumps(given), capture_output=True, encoding="utf-8", timeout=300
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
