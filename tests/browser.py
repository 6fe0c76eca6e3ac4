"""The console in Chromium: the one on PATH, driven by Playwright."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

from penchant.operations import sign_in

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
LAPTOP = {"width": 1366, "height": 768}


@contextmanager
def chromium(keeps_pages_for_back=False):
    """Playwright turns off the cache of whole pages that people's browsers have."""
    if not (path := shutil.which("chromium")):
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
    """A tab that agrees to every question. `tab.errors` gathers its script's errors and breaches of its policy."""
    with browser.new_context(base_url=base_url, viewport=LAPTOP) as context:
        tab = context.new_page()
        tab.set_default_timeout(120_000)
        tab.errors = []

        def logged(message):
            if message.type == "error" and "Failed to load resource" not in message.text:
                tab.errors.append(message.text)

        tab.on("console", logged)
        tab.on("pageerror", lambda error: tab.errors.append(str(error)))
        tab.on("dialog", lambda dialog: dialog.accept())
        yield tab


@contextmanager
def signed_in_tab(browser, server):
    """Addresses are relative to the server's. Leaving it fails on any of `tab.errors`."""
    token = sign_in.with_key(server.installation, server.key("admin").key)
    with open_tab(browser, server.url) as tab:
        tab.context.add_cookies([{"name": "penchant_console", "value": token, "url": server.url}])
        yield tab
        assert tab.errors == []


def wait_for_plots(tab):
    tab.wait_for_selector("[aria-busy]", state="detached")
    tab.locator("[data-figure]:not([data-drawn]):visible").first.wait_for(state="detached")


def signed_in_client(server, key=None):
    """An HTTP client that does as the console's script does. Its base is `/console`."""
    client = server.client(base="/console")
    client.post("/sign-in", data={"key": key or server.key("admin").key}).raise_for_status()
    csrf = client.get("/nowhere").text.partition('data-csrf="')[2].partition('"')[0]
    client.headers.update({"X-CSRF-Token": csrf, "X-Requested-With": "console"})
    return client
