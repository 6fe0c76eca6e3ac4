"""The console's pages, with over 200,000 rules and a million customers.

An argument names a folder that keeps the trained models for the next run.
"""

import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from os import environ
from pathlib import Path

import httpx
import psutil
from harness import DATA, against_limit, best_seconds, command_cost
from playwright.sync_api import sync_playwright

from penchant.domain.keys import KeyOptions
from penchant.domain.settings import Settings
from penchant.operations import keys, models
from penchant.operations.installation import Installation
from penchant_models.lifetime.simulate import Population, simulate_purchases

LIMIT_MS = 500
READING_SECONDS = 3
"""How long a person looks at the first page before asking anything. The server starts its pool meanwhile."""
PAGES = {
    "The list of models": "models",
    "Propensity, airline bookings": "models/bags",
    "Cross-sell, {rules:,} rules": "models/retail",
    "Lifetime value, a million customers": "models/value",
}
ANSWERS = {
    "Searching {rules:,} rules": "models/retail/versions/1/rules?search=bag&by=lift",
    "Looking up one of a million customers": "models/value/versions/1/customer?customer_id={customer}",
    "Finding an audience by reach": "models/bags/audiences/find?percent=15",
}
EDIT = {"feature": "length_of_stay", "op": ">", "value": "19"}
FIRST_SCREEN_DRAWN = """() => [...document.querySelectorAll('[data-figure]:not([data-drawn])')]
    .every(plot => !plot.checkVisibility() || plot.getBoundingClientRect().top > innerHeight) && performance.now()"""
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-gpu"]


def train(home: Path) -> None:
    run = partial(command_cost, "train", PENCHANT_HOME=str(home))
    later = [f"--drop={name}" for name in ("wants_preferred_seat", "wants_in_flight_meals", "booking_complete")]
    run("propensity", DATA / "airline_bookings.csv", "--target=wants_extra_baggage", *later, "--name=bags")
    run("baskets", DATA / "online_retail.csv.gz", "--item=Description", "--min-support=0.0032", "--name=retail")
    simulate_purchases(1_000_000, Population(buying=(0.5, 6.0), leaving=(0.8, 2.5))).write_parquet(home / "log.parquet")
    run("clv", home / "log.parquet", "--name=value")


@contextmanager
def serving(home: Path) -> Iterator[tuple[httpx.Client, psutil.Process]]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    inherited = {name: value for name, value in environ.items() if not name.startswith("PENCHANT_")}
    command = [sys.executable, "-m", "penchant", "serve", f"--port={port}"]
    server = subprocess.Popen(command, env=inherited | {"PENCHANT_HOME": str(home)}, stdout=subprocess.DEVNULL)
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}/console/", timeout=120, trust_env=False) as client:
            while server.poll() is None:
                with suppress(httpx.TransportError):
                    client.get(f"http://127.0.0.1:{port}/readyz")
                    break
                time.sleep(0.1)
            yield client, psutil.Process(server.pid)
    finally:
        server.terminate()
        server.wait()


def time_server(client: httpx.Client, facts: dict[str, object]) -> None:
    for job, path in (PAGES | ANSWERS).items():
        time.sleep(READING_SECONDS if job == next(iter(ANSWERS)) else 0)
        job, get = job.format(**facts), lambda path=path: client.get(path.format(**facts)).raise_for_status()
        against_limit(f"{job}: the server's first answer", 1e3 * best_seconds(get, 1), LIMIT_MS, "ms")
        against_limit(f"{job}: later answers", 1e3 * best_seconds(get), LIMIT_MS, "ms")
    csrf = {"X-CSRF-Token": client.get("models").text.partition('data-csrf="')[2].partition('"')[0]}
    edit = best_seconds(lambda: client.post("audiences/measure?model=bags", data=EDIT, headers=csrf).raise_for_status())
    against_limit("Measuring an edited rule", 1e3 * edit, LIMIT_MS, "ms")


def time_browser(client: httpx.Client, facts: dict[str, object]) -> None:
    """The best of four visits, so with the scripts in the browser's cache."""
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as profile:
        browser = playwright.chromium.launch_persistent_context(
            profile, executable_path=shutil.which("chromium"), args=QUIET, viewport={"width": 1366, "height": 768}
        )
        browser.add_cookies([{"name": k, "value": v, "url": str(client.base_url)} for k, v in client.cookies.items()])
        tab = browser.new_page()
        for job, path in PAGES.items():
            loaded, drawn = [], []
            for _ in range(4):
                tab.goto(f"{client.base_url}{path}")
                drawn.append(tab.wait_for_function(FIRST_SCREEN_DRAWN).json_value())
                loaded.append(tab.evaluate("performance.getEntriesByType('navigation')[0].loadEventEnd"))
            against_limit(f"{job.format(**facts)}: loaded in Chromium", min(loaded), LIMIT_MS, "ms")
            if path != "models":
                against_limit(f"{job.format(**facts)}: first screen's plots drawn", min(drawn), LIMIT_MS, "ms")
        browser.close()


def main(home: Path) -> None:
    installation = Installation.open(Settings.model_construct(home=home), "benchmark")
    if not models.versions(installation):
        train(home)
    facts: dict[str, object] = {
        "rules": models.stored(installation, "retail").report.rules,
        "customer": "customer-0500000",
    }
    with serving(home) as (client, server):
        before = server.memory_info().rss
        client.post("sign-in", data={"key": keys.create(installation, KeyOptions(role="admin")).key}).raise_for_status()
        time_server(client, facts)
        time_browser(client, facts)
        print(f"The serving process held {before / 1e6:.0f} MB before the console was opened.", file=sys.stderr)
        against_limit("The serving process after all of that", server.memory_info().rss / 1e6, 150, "MB")
    report = command_cost("report", "bags", "--out", home / "bags.html", PENCHANT_HOME=str(home))
    against_limit("`penchant report`", report.seconds, 2, "s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))
