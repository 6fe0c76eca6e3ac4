"""The manual's examples run, in order, beside the demo's files.

A block marked `sh` or `python` is run, and one with `title="FILE"` is saved under that name. Others are not.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from penchant.domain.settings import Settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)


def script_of(page):
    """One shell script for a page. Its Python blocks build on each other, and so run together, last."""
    shell, python = [], []
    for language, title, text in BLOCK.findall(page.read_text()):
        if title:
            shell.append(f"cat > {title} <<'END_OF_FILE'\n{text}END_OF_FILE\n")
        elif language in ("sh", "python"):
            (shell if language == "sh" else python).append(text)
    return "".join(shell) + (f"python <<'END_OF_FILE'\n{''.join(python)}END_OF_FILE\n" if python else "")


@pytest.fixture(scope="module")
def demo_files(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    cli("demo", "--files", folder)
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if script_of(page)], ids=lambda page: page.name)
def test_the_examples_run(page, demo_files, tmp_path):
    folder = shutil.copytree(demo_files, tmp_path / "work")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "MPLBACKEND": "agg"}
    command = ["bash", "-euxo", "pipefail", "-c", script_of(page)]
    run = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=600)
    assert run.returncode == 0, run.stderr[-3000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text())):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_every_setting_is_in_the_reference():
    listed = re.findall(r"^\| `PENCHANT_(\w+)`", (ROOT / "docs/settings.md").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(name.upper() for name in Settings.model_fields)
