"""Runs the scripts of this folder in Node, with the pinned packages that they need."""

import fcntl
import hashlib
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent
PACKAGES = FOLDER / "node_modules"
RHINO = Path("/usr/share/java/js.jar")


def run_node(script, given):
    """Passes `given` as JSON on stdin, and returns the JSON on stdout."""
    install()
    return _run(["node", script], given)


def run_rhino(script, given):
    """As `run_node`, in the engine in which Target runs profile scripts."""
    _need(shutil.which("java") and RHINO.exists(), "Java and Rhino")
    return _run(["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-jar", RHINO, script], given)


def package_file(path):
    install()
    return PACKAGES / path


def install():
    """Installs the packages unless they are those of the lock file. Several test processes may get here at once."""
    _need(shutil.which("node") and shutil.which("npm"), "Node and npm")
    with (FOLDER / "package-lock.json").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        stamp = PACKAGES / f".{hashlib.sha256(lock.read().encode()).hexdigest()}"
        if not stamp.exists():
            subprocess.run(["npm", "ci", "--silent", "--prefer-offline"], cwd=FOLDER, check=True)
            stamp.touch()


def _need(present, programs):
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{programs} are not installed")


def _run(command, given):
    done = subprocess.run(
        command, cwd=FOLDER, input=json.dumps(given), capture_output=True, encoding="utf-8", timeout=120
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
