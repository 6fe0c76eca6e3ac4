"""Every feature through every interface that offers it, on simulated files of two sizes, with nothing configured.

    python scripts/benchmarks/interfaces.py [SCALE...]

A cell holds the time at each scale, and the peak memory at the last. The library and the commands are timed as whole
processes, imports included. A server's memory includes the processes that it starts.
"""

import json
import sys
import tempfile
import textwrap
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import httpx
import numpy as np
import polars as pl
import psutil
from console import serving
from delivery import as_delivery
from harness import Cost, best_seconds, command_cost, duration, python_cost

from penchant.domain.keys import KeyOptions
from penchant.domain.settings import Settings
from penchant.operations import keys
from penchant.operations.installation import Installation
from penchant_models.simulated.bookings import simulate_bookings
from penchant_models.simulated.extras import simulate_items, simulate_orders

SEED = 2027
BOOKINGS, CUSTOMERS, VARIANTS, VISITS = 20_000, 5_000, 20, 500
"""At scale 1. Each of the 24 simulated extras comes in that many variants."""
INTERFACES = ("Library", "Command", "API", "Delivery API", "Console")
TRAININGS: dict[str, tuple[str, dict[str, Any]]] = {
    "propensity": ("bookings.csv", {"target": "hotel", "drop": ["cab", "experience"]}),
    "baskets": ("orders.csv", {"order": "order", "item": "item", "quantity": "quantity"}),
    "clv": ("orders.csv", {"customer": "customer", "date": "date", "quantity": "quantity", "price": "price"}),
    "recommender": ("orders.csv", {"item": "item", "order": "order", "customer": "customer", "date": "date"}),
    "similar": ("items.csv", {"id": "item", "text": ["name", "description"], "attribute": ["category"]}),
}
IN_THE_LIBRARY = {
    "propensity": ("propensity", "fit", "fit", "PropensityConfig"),
    "baskets": ("baskets", "fit", "fit", "BasketsConfig"),
    "clv": ("lifetime", "fit", "fit", "LifetimeConfig"),
    "recommender": ("recommend", "fit", "fit", "RecommenderConfig"),
    "similar": ("similar", "fit", "fit", "SimilarConfig"),
    "analyze": ("experiments", "analysis", "analyze", "AnalysisConfig"),
}
ANALYSIS = {"arm": "channel", "control": "web", "metric": "hotel"}
SITE = """
[[placements]]
name = "extras"
experiences = [
    {name = "likely", audience = "likely", content = {pitch = "hotel"}, offers = {}},
    {name = "usual", offers = {}},
]
"""

Timing = tuple[str, str, Cost]


def simulate(folder: Path, scale: int) -> None:
    random, variants = np.random.default_rng(SEED), VARIANTS * scale
    simulate_bookings(BOOKINGS * scale, SEED).write_csv(folder / "bookings.csv")
    variant = pl.format("{}-{}", "item", "variant")
    orders = simulate_orders(CUSTOMERS * scale, seed=SEED)
    taste = (variants * random.random(CUSTOMERS * scale) ** 3).astype(int)
    own = taste[orders["customer"].rank("dense").to_numpy() - 1]
    chosen = np.where(random.random(orders.height) < 0.7, own, random.integers(variants, size=orders.height))
    orders.with_columns(variant=chosen).with_columns(item=variant).drop("variant").write_csv(folder / "orders.csv")
    items = simulate_items(SEED).join(pl.DataFrame({"variant": range(variants)}), how="cross")
    named = items.with_columns(item=variant, name=pl.format("{} v{}", "name", "variant"))
    named.drop("variant").write_csv(folder / "items.csv")


def flags(options: dict[str, Any]) -> list[str]:
    listed = {name: value if isinstance(value, list) else [value] for name, value in options.items()}
    return [f"--{name}={value}" for name, values in listed.items() for value in values]


def library_cost(job: str, data: Path, options: dict[str, Any]) -> Cost:
    package, module, function, config = IN_THE_LIBRARY[job]
    script = f"""
        import polars as pl
        from penchant_models.{package}.{module} import {function}
        from penchant_models.{package}.config import {config}
        {function}(pl.read_csv({str(data)!r}, try_parse_dates=True), {config}(**{options!r}))
    """
    return python_cost("-c", textwrap.dedent(script))


@dataclass(frozen=True)
class Server:
    http: httpx.Client
    """With an admin key, and signed in to the console."""
    process: psutil.Process

    def ask(self, method: str, path: str, **request: Any) -> httpx.Response:
        return self.http.request(method, self.http.base_url.join(path), **request).raise_for_status()

    def cost(self, job: Callable[[], object]) -> Cost:
        done = threading.Event()
        with ThreadPoolExecutor(1) as thread:
            peak = thread.submit(self._peak_megabytes, done)
            try:
                seconds = best_seconds(job, 1)
            finally:
                done.set()
        return Cost(seconds, peak.result())

    def request(self, method: str, path: str, **request: Any) -> Cost:
        """The first time that it is asked."""
        return self.cost(partial(self.ask, method, path, **request))

    def each(self, path: str, bodies: list[str], key: str) -> Cost:
        """The median round trip on one connection, this script's own client included."""
        post = partial(self.ask, "POST", path, headers={"Authorization": f"Bearer {key}"})
        seconds = median(best_seconds(partial(post, content=body), 1) for body in bodies)
        return Cost(seconds, self.process.memory_info().rss / 1e6)

    def train(self, kind: str, data: Path, options: dict[str, Any]) -> None:
        upload = self.ask("POST", "/v1/admin/uploads", files={"file": (data.name, data.read_bytes())}).json()["id"]
        job = self.ask("POST", "/v1/admin/jobs", json={"kind": kind, "data": upload, "options": options}).json()
        while job["state"] in ("queued", "running"):
            time.sleep(0.05)
            job = self.ask("GET", f"/v1/admin/jobs/{job['id']}").json()
        assert job["state"] == "succeeded", job["message"]

    def _peak_megabytes(self, done: threading.Event) -> float:
        peak = 0
        while True:
            with suppress(psutil.NoSuchProcess):
                family = [self.process, *self.process.children(recursive=True)]
                peak = max(peak, sum(process.memory_info().rss for process in family))
            if done.wait(0.1):
                return peak / 1e6


def offline(folder: Path, command: Callable[..., Cost]) -> Iterator[Timing]:
    for kind, (data, options) in TRAININGS.items():
        yield f"Train {kind}", "Library", library_cost(kind, folder / data, options)
        yield f"Train {kind}", "Command", command("train", kind, folder / data, *flags(options))
    bookings = folder / "bookings.csv"
    yield "Analyse a test's file", "Library", library_cost("analyze", bookings, ANALYSIS)
    yield "Analyse a test's file", "Command", command("experiments", "analyze", bookings, *flags(ANALYSIS))
    yield "Find an audience", "Command", command("audiences", "find", "hotel", "--reach=0.2", "--name=likely")
    yield "Score a file", "Command", command("score", "hotel", bookings, "--explain", "--out", folder / "scores.csv")
    yield "Load the catalogue", "Command", command("items", "import", folder / "items.csv")
    yield "A model's report", "Command", command("report", "hotel", "--out", folder / "hotel.html")
    yield "Offers for every customer", "Command", command("export", "recommender", "--out", folder / "offers.csv")
    yield "Search or export rules", "Command", command("export", "baskets", "--out", folder / "rules.csv")
    (folder / "site.toml").write_text(SITE)
    command("apply", folder / "site.toml")
    command("experiments", "create", "pitch", "--placement=extras", '--content=treatment={"pitch": "cab"}')
    command("experiments", "start", "pitch")


def visits(folder: Path, count: int) -> tuple[list[str], list[str]]:
    """The bodies of decisions, and of a purchase after every fifth."""
    features = pl.read_csv(folder / "bookings.csv", n_rows=count).drop("hotel", "cab", "experience").to_dicts()
    lines = pl.read_csv(folder / "orders.csv").sample(count, seed=SEED).to_dicts()
    decisions, purchases = [], []
    for number, (known, line) in enumerate(zip(features, lines, strict=True)):
        who = {"session_id": f"session-{number}", "visitor_id": f"visitor-{number}", "customer_id": line["customer"]}
        decisions.append(json.dumps(who | {"placement": "extras", "features": known, "cart": [line["item"]]}))
        bought = {
            "id": f"event-{number}",
            "type": "purchase",
            "items": [{"item": line["item"], "price": line["price"]}],
        }
        purchases.append(json.dumps({"events": [who | bought]}))
    return decisions, purchases[::5]


def online(folder: Path, scale: int, server: Server, key: str, command: Callable[..., Cost]) -> Iterator[Timing]:
    decisions, purchases = visits(folder, VISITS * scale)
    delivery, customer = f"/target/{key}/rest/v1/delivery?sessionId=visit", json.loads(decisions[0])["customer_id"]
    yield "Decide, five models live", "API", server.each("/v1/decide", decisions, key)
    yield (
        "Decide, five models live",
        "Delivery API",
        server.each(delivery, [*map(as_delivery, decisions[:VISITS])], key),
    )
    yield "Record a purchase", "API", server.each("/v1/events", purchases, key)
    pages = {
        "A model's report": ("models/hotel/report", "models/hotel"),
        "Search or export rules": ("models/baskets/rules?by=lift", "models/baskets/versions/1/rules?by=lift"),
        "A customer's value": (
            f"models/clv/values/{customer}",
            f"models/clv/versions/1/customer?customer_id={customer}",
        ),
        "Read an experiment": ("experiments/pitch/readout", "experiments/pitch/readout"),
        "Results by segment": ("results?by=segment", "live/results?by=segment"),
    }
    for job, (path, page) in pages.items():
        yield job, "Console", server.request("GET", f"/console/{page}")
        yield job, "API", server.request("GET", f"/v1/admin/{path}")
    yield "Find an audience", "Console", server.request("GET", "/console/models/hotel/audiences/find?percent=15")
    search = {"reach": 0.1, "save": False}
    yield "Find an audience", "API", server.request("POST", "/v1/admin/models/hotel/audiences/find", json=search)
    form = {
        "files": {"file": ("test.csv", (folder / "bookings.csv").read_bytes())},
        "data": {"options": json.dumps(ANALYSIS)},
    }
    yield "Analyse a test's file", "API", server.request("POST", "/v1/admin/experiments/analyze", **form)
    yield "Check drift", "API", server.request("GET", "/v1/admin/drift/hotel")
    yield "Erase a customer", "API", server.request("DELETE", f"/v1/admin/customers/{customer}")
    yield "Read an experiment", "Command", command("experiments", "read", "pitch")
    yield "Results by segment", "Command", command("results", "--by=segment")
    yield "Check drift", "Command", command("drift", "hotel")
    yield "Erase a customer", "Command", command("customers", "erase", json.loads(decisions[1])["customer_id"])
    yield "Back up", "Command", command("backup", "--out", folder / "backup.zip")


def jobs(folder: Path, server: Server) -> Iterator[Timing]:
    """From the upload's first byte until the job has succeeded. The console starts the same jobs."""
    for kind, (data, options) in TRAININGS.items():
        yield f"Train {kind}", "API", server.cost(partial(server.train, kind, folder / data, options))


def measure(folder: Path, scale: int) -> Iterator[Timing]:
    simulate(folder, scale)
    home = folder / "home"
    command = partial(command_cost, PENCHANT_HOME=str(home))
    yield from offline(folder, command)
    installation = Installation.open(Settings.model_construct(home=home), "benchmark")
    admin_key, server_key = (keys.create(installation, KeyOptions(role=role)).key for role in ("admin", "server"))
    for timings in (partial(online, folder, scale, key=server_key, command=command), partial(jobs, folder)):
        with serving(home) as (client, process):
            client.post("sign-in", data={"key": admin_key}).raise_for_status()
            client.headers["Authorization"] = f"Bearer {admin_key}"
            yield from timings(server=Server(client, process))


def main(scales: list[int]) -> None:
    cells: dict[str, dict[str, list[Cost]]] = defaultdict(lambda: defaultdict(list))
    for scale in scales:
        with tempfile.TemporaryDirectory() as folder:
            for job, interface, cost in measure(Path(folder), scale):
                print(f"×{scale} {job}, {interface}: {duration(cost.seconds)}", file=sys.stderr)
                cells[job][interface].append(cost)
    print(f"| Job | {' | '.join(INTERFACES)} |\n|---|{'---|' * len(INTERFACES)}")
    for job, row in cells.items():
        print(f"| {job} | {' | '.join(_cell(row[interface]) for interface in INTERFACES)} |")


def _cell(costs: list[Cost]) -> str:
    return f"{' → '.join(duration(cost.seconds) for cost in costs)}, {costs[-1].megabytes:,.0f} MB" if costs else ""


if __name__ == "__main__":
    main([int(scale) for scale in sys.argv[1:]] or [1, 10])
