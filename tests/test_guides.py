"""The manual's examples run, in order, beside the demo's files.

A block marked `sh` or `python` is run, and one with `title="FILE"` is saved under that name. Others are not.
A page starts a server with `penchant serve &` and finds it at 127.0.0.1:8000. Here it gets a free port, and is stopped
at the end.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.services import free_port

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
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


def on_a_free_port(script):
    port = free_port()
    serve = f'penchant serve --port {port} &\ntrap "kill $!; wait $!" EXIT'
    return script.replace("penchant serve &", serve).replace("127.0.0.1:8000", f"127.0.0.1:{port}")


@pytest.fixture(scope="module")
def demo_files(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    cli("demo", "--files", folder)
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if script_of(page)], ids=lambda page: page.name)
def test_the_examples_run(page, demo_files, tmp_path):
    script, folder = on_a_free_port(script_of(page)), tmp_path / "work"
    if "penchant demo --files" in script:
        folder.mkdir()
    else:
        shutil.copytree(demo_files, folder)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "MPLBACKEND": "agg"}
    command = ["bash", "-euxo", "pipefail", "-c", script]
    run = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=600)
    assert run.returncode == 0, run.stderr[-3000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)# ]*)#?([^) ]*)", BLOCK.sub("", page.read_text())):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_readme_leads_to_every_page():
    linked = {ROOT / path for path in re.findall(r"\]\((docs/[^)#]+\.md)", PAGES[0].read_text())}
    assert linked == set(PAGES[1:])
