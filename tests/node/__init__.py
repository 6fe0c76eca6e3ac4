"""Runs the scripts of this folder in Node, with the pinned packages that they need."""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent


def run_node(script, given):
    """Passes `given` as JSON on stdin, and returns the JSON on stdout."""
    if not (shutil.which("node") and shutil.which("npm")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Node and npm are not installed")
    _install()
    done = subprocess.run(
        ["node", script], cwd=FOLDER, input=json.dumps(given), capture_output=True, encoding="utf-8", timeout=120
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def _install():
    """Installs aside and then moves the packages in, since several test processes may get here at once."""
    if (FOLDER / "node_modules").exists():
        return
    with tempfile.TemporaryDirectory(dir=FOLDER) as staging:
        for name in ("package.json", "package-lock.json", ".npmrc"):
            shutil.copy(FOLDER / name, staging)
        subprocess.run(["npm", "ci", "--silent"], cwd=staging, check=True)
        with contextlib.suppress(OSError):
            Path(staging, "node_modules").rename(FOLDER / "node_modules")
