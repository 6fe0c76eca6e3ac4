"""The console in Chromium: the one on PATH, driven by Playwright."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from penchant.operations import sign_in
from tests.node import package_file

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
LAPTOP = {"width": 1366, "height": 768}


@contextmanager
def chromium(keeps_pages_for_back=False):
    """Playwright turns off the cache of whole pages that people's browsers have.

    Without that cache the headless shell will do, which opens a tab in a sixth of the time.
    """
    shell = None if keeps_pages_for_back else shutil.which("chromium-headless-shell")
    if not (path := shell or shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=path,
            args=[*QUIET, "--disable-gpu"],
            ignore_default_args=["--disable-back-forward-cache"] if keeps_pages_for_back else [],
        )
        yield browser
        browser.close()


@contextmanager
def open_tab(browser, base_url=None):
    """A tab that agrees to its `questions`. `tab.errors` gathers its script's errors and breaches of its policy."""
    with browser.new_context(base_url=base_url, viewport=LAPTOP) as context:
        tab = context.new_page()
        tab.set_default_timeout(120_000)
        tab.errors, tab.questions = [], []

        def logged(message):
            if message.type == "error" and "Failed to load resource" not in message.text:
                tab.errors.append(message.text)

        tab.on("console", logged)
        tab.on("pageerror", lambda error: tab.errors.append(str(error)))
        tab.on("dialog", lambda dialog: (tab.questions.append(dialog.message), dialog.accept()))
        yield tab


@contextmanager
def signed_in_tab(browser, server):
    """Addresses are relative to the server's. Leaving it fails on any of `tab.errors`."""
    token = sign_in.with_key(server.installation, server.key("admin").key)
    with open_tab(browser, server.url) as tab:
        tab.context.add_cookies([{"name": "penchant_console", "value": token, "url": server.url}])
        yield tab
        assert tab.errors == []


def press(tab, name):
    tab.get_by_role("button", name=name, exact=True).click()


def settled(tab):
    """The tab, once it awaits no reply."""
    tab.wait_for_load_state()
    tab.wait_for_selector("[aria-busy]", state="detached")
    return tab


def wait_for_plots(tab):
    settled(tab).locator("[data-figure]:not([data-drawn]):visible").first.wait_for(state="detached")


def faults(tab):
    """What axe-core finds serious in the page, and whatever leaves the screen or breaks a word."""
    tab.evaluate(package_file("axe-core/axe.min.js").read_text("utf-8"))
    return tab.evaluate(Path(__file__).with_name("page_faults.js").read_text("utf-8"))


def signed_in_client(server, key=None):
    """An HTTP client that does as the console's script does. Its base is `/console`."""
    client = server.client(base="/console")
    client.post("/sign-in", data={"key": key or server.key("admin").key}).raise_for_status()
    csrf = client.get("/nowhere").text.partition('data-csrf="')[2].partition('"')[0]
    client.headers.update({"X-CSRF-Token": csrf, "X-Requested-With": "console"})
    return client
