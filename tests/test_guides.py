"""The manual's examples run, in order, beside the demo's files, and print what their pages say."""

import re
import shutil

import pytest

from tests.manual import BLOCK, PAGES, ROOT, check_output, run_warm, script_of


@pytest.fixture(scope="module")
def demo_files(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    cli("demo", "--files", folder)
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if script_of(page)], ids=lambda page: page.name)
def test_the_examples_run(page, demo_files, shared_fits, tmp_path):
    script, folder = script_of(page), tmp_path / "work"
    if "penchant demo --files" in script:
        folder.mkdir()
    else:
        shutil.copytree(demo_files, folder)
    check_output(page, run_warm(script, folder))
    for name in re.findall(r"--out (\S+)", script):
        assert (folder / name).stat().st_size, name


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
