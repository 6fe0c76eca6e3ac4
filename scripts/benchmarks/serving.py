"""The full decision under load, beside a tuned FastAPI server and MLServer. Needs wrk, Postgres, Redis and Linux.

    python scripts/benchmarks/serving.py [production] [embedded]

Every server is held to one core and driven by wrk over 32 connections. Its cost is its CPU time, all threads, over the
requests answered. MLServer needs older libraries than Penchant, so `scripts/benchmark` installs it apart.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import httpx
import polars as pl
import psutil
from harness import DATA, against_limit, against_peer, command_cost, duration
from serving_peers import encoded
from sqlalchemy import func, select

from penchant.domain.catalogue import Item
from penchant.domain.keys import KeyOptions
from penchant.domain.placements import Site
from penchant.domain.settings import Settings
from penchant.operations import items, keys, models, site
from penchant.operations.installation import Installation
from penchant.storage.decisions import decisions

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parents[1]))
from tests.services import Postgres, Redis, free_port, wait_until  # noqa: E402

MLSERVER = HERE.parents[1] / ".venv-mlserver" / "bin" / "mlserver"
BOOKINGS = DATA / "airline_bookings.csv"
OTHER_OUTCOMES = ("wants_preferred_seat", "wants_in_flight_meals", "booking_complete")
OTHER_SLOTS = {"side": ["hotel", "car", "transfer"], "footer": ["lounge", "insurance", "wifi"]}
CONNECTIONS, SECONDS, ROUNDS = 32, 4, 7
TARGETS = {"FastAPI, XGBoost and Redis": 5, "MLServer, batched, score only": 2}
SERVER_CORE, *OTHER_CORES = sorted(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Load:
    requests: int
    per_second: float
    cpu_seconds_each: float
    median_ms: float
    p99_ms: float


@dataclass(frozen=True)
class Running:
    process: psutil.Process
    url: str
    start_seconds: float

    def post(self, path: str, body: str, key: str = "") -> Any:
        headers = {"Authorization": f"Bearer {key or 'none'}", "Content-Type": "application/json"}
        return httpx.post(self.url + path, content=body, headers=headers, trust_env=False).raise_for_status().json()

    def load(self, path: str, bodies: Path, key: str = "none", pause_ms: float = 0, seconds: int = SECONDS) -> Load:
        before = cpu_seconds(self.process)
        options = ["-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "-s", HERE / "serving.lua", self.url + path]
        printed = subprocess.check_output(["wrk", *options, "--", bodies, key, str(pause_ms)], text=True)
        requests, elapsed, failed, median_ms, p99_ms = map(float, printed.splitlines()[-1].split())
        assert not failed, printed
        each = (cpu_seconds(self.process) - before) / requests
        return Load(int(requests), requests / elapsed, each, median_ms, p99_ms)


def cpu_seconds(process: psutil.Process) -> float:
    return sum(sum(each.cpu_times()[:4]) for each in [process, *process.children(recursive=True)])


@contextmanager
def running(
    command: list[Any], port: int, ready: str, folder: Path, *, pinned: bool = True, **environment: str
) -> Iterator[Running]:
    url, client = f"http://127.0.0.1:{port}", httpx.Client(trust_env=False)
    with (folder / f"server-{port}.log").open("w") as log:
        started, words = time.perf_counter(), [*(["taskset", "-c", SERVER_CORE] if pinned else []), *command]
        everything = os.environ | {"PYTHONPATH": str(HERE)} | environment
        process = subprocess.Popen(list(map(str, words)), cwd=folder, env=everything, stdout=log, stderr=log)
        try:
            wait_until(lambda: client.get(url + ready).is_success, 900, errors=[httpx.TransportError])
            yield Running(psutil.Process(process.pid), url, time.perf_counter() - started)
        finally:
            process.terminate()
            process.wait()


def airline_site(bookings: pl.DataFrame) -> Site:
    """Twenty audiences of two or three conditions, and a placement that chooses among them and ranks its offers.

    Two more placements are like it, each with three offers of its own.
    """
    routes = bookings["route"].value_counts(sort=True)["route"]
    audiences = []
    for number in range(20):
        conditions = [
            {"feature": "length_of_stay", "op": ">", "value": 3 + number},
            {"feature": "route", "op": "in", "value": routes[number * 8 : number * 8 + 8].to_list()},
            {"feature": "score.bags", "op": ">=", "value": 0.5},
        ]
        audiences.append({"name": f"trip-{number}", "rule": {"any": [{"all": conditions[: 2 + number % 2]}]}})
    shown = {"content": {"headline": "Travelling for long?", "layout": "wide"}, "offers": {"pinned": ["seat", "meal"]}}
    experiences = [{"name": f"extras-{n}", "audience": f"trip-{n}", **shown} for n in range(10)]
    placement: dict[str, Any] = {"name": "flight-summary", "experiences": [*experiences, {"name": "usual", **shown}]}
    others = [
        placement
        | {"name": name, "experiences": [one | {"offers": {"pinned": extras}} for one in placement["experiences"]]}
        for name, extras in OTHER_SLOTS.items()
    ]
    return Site.model_validate({"audiences": audiences, "placements": [placement, *others]})


def set_up(folder: Path, environment: dict[str, str]) -> tuple[Installation, str]:
    """Trains the model, writes it out for the peers with the bodies to send, and returns a server key."""
    drops = [word for column in OTHER_OUTCOMES for word in ("--drop", column)]
    training = ["propensity", BOOKINGS, "--target", "wants_extra_baggage", *drops, "--name", "bags", "--offer", "bag"]
    command_cost("train", *training, **environment)
    settings = Settings(**{name.removeprefix("PENCHANT_").lower(): value for name, value in environment.items()})
    installation = Installation.open(settings, "benchmark")
    scorer: Any = models.stored(installation, "bags").scorer
    bookings = pl.read_csv(BOOKINGS.read_text("latin-1").encode()).select(scorer.features)
    extras = ["bag", "seat", "meal", *(item for slot in OTHER_SLOTS.values() for item in slot)]
    items.merge(installation, [Item(item=name, name=name.title(), price=20, stock=9) for name in extras])
    site.apply(installation, airline_site(bookings))

    codes = {one.name: one.codes() if one.kind == "category" else None for one in scorer.schema.features}
    (folder / "model.ubj").write_bytes(scorer.xgboost_model)
    (folder / "codes.json").write_text(json.dumps(codes))
    rows, who = bookings.sample(20_000, seed=1).to_dicts(), {"session_id": "s@", "visitor_id": "v@"}
    tensor = {"name": "row", "shape": [1, len(codes)], "datatype": "FP32"}
    slots = [{"placement": name} for name in ("flight-summary", *OTHER_SLOTS)]
    bodies = {
        "decisions": [{**who, "placement": "flight-summary", "features": row, "cart": ["flight"]} for row in rows],
        "pages": [{**who, "placements": slots, "features": row, "cart": ["flight"]} for row in rows],
        "events": [{"events": [{"id": "@-#", "type": "view", **who, "items": [{"item": "bag"}]}]}],
        "tensors": [{"inputs": [{**tensor, "data": encoded(row, codes)}]} for row in rows],
    }
    for name, lines in bodies.items():
        (folder / name).write_text("\n".join(map(json.dumps, lines)))
    return installation, keys.create(installation, KeyOptions(role="server")).key


def samples(path: Path) -> list[str]:
    return path.read_text().splitlines()[:10]


@contextmanager
def fastapi_peer(folder: Path, redis_url: str, expected: list[Any]) -> Iterator[Callable[..., Load]]:
    port = free_port()
    uvicorn = [sys.executable, "-m", "uvicorn", "--factory", "serving_peers:fastapi_app", "--no-access-log"]
    with running([*uvicorn, "--no-proxy-headers", "--port", port], port, "/docs", folder, REDIS_URL=redis_url) as peer:
        for body, ours in zip(samples(folder / "decisions"), expected, strict=True):
            theirs = peer.post("/v1/decide", body)
            assert abs(theirs["score"] - ours["score"]) < 1e-5
            assert all(abs(theirs["reasons"][r["feature"]] - r["contribution"]) < 1e-4 for r in ours["reasons"])
        yield partial(peer.load, "/v1/decide", folder / "decisions")


@contextmanager
def mlserver_peer(folder: Path, expected: list[Any]) -> Iterator[Callable[..., Load]]:
    server = {"debug": False, "host": "127.0.0.1", "parallel_workers": 0, "metrics_endpoint": None}
    model = {"name": "bags", "implementation": "serving_peers.BatchedScore", "max_batch_size": CONNECTIONS}
    (folder / "settings.json").write_text(json.dumps(server | {"gzip_enabled": False}))
    (folder / "model-settings.json").write_text(json.dumps(model | {"max_batch_time": 0.02}))
    port = free_port()
    ports = {"MLSERVER_HTTP_PORT": str(port), "MLSERVER_GRPC_PORT": str(free_port())}
    with running([MLSERVER, "start", "."], port, "/v2/models/bags/ready", folder, **ports) as peer:
        for body, ours in zip(samples(folder / "tensors"), expected, strict=True):
            assert abs(peer.post("/v2/models/bags/infer", body)["outputs"][0]["data"][0] - ours["score"]) < 1e-5
        yield partial(peer.load, "/v2/models/bags/infer", folder / "tensors")


def in_turns(*loads: Callable[..., Load]) -> list[float]:
    """Each server's median CPU seconds a request. They take turns, since a machine's speed drifts within a minute."""
    _, *rounds = ([load(seconds=1).cpu_seconds_each for load in loads] for _ in range(1 + ROUNDS))
    return [median(costs) for costs in zip(*rounds, strict=True)]


def measure(label: str, folder: Path, redis_url: str, stores: dict[str, psutil.Process], **environment: str) -> None:
    installation, key = set_up(folder, environment)
    port, path, bodies = free_port(), "/v1/decide", folder / "decisions"
    serve = [sys.executable, "-m", "penchant", "serve", "--port", port]
    with running(serve, port, "/readyz", folder, **environment) as server:
        expected = [server.post(path, body, key)["propensity"]["bags"] for body in samples(bodies)]
        answered = []

        def load(**how: Any) -> Load:
            done = server.load(path, bodies, key, **how)
            answered.append(done.requests)
            return done

        def load_pages(**how: Any) -> Load:
            done = server.load("/v1/decide/page", folder / "pages", key, **how)
            answered.append(3 * done.requests)
            return done

        decided = server.post("/v1/decide/page", samples(folder / "pages")[0], key)["decisions"]
        assert [len(decision["offers"]) for decision in decided] == [3, 3, 3]
        load(seconds=1)
        megabytes = server.process.memory_info().rss / 1e6
        before = {name: cpu_seconds(store) for name, store in stores.items()}
        full = load()
        theirs = {name: (cpu_seconds(store) - before[name]) / full.requests for name, store in stores.items()}
        half = load(pause_ms=CONNECTIONS / (full.per_second / 2) * 1000 - 2)
        events = server.load("/v1/events", folder / "events", key, seconds=2)
        with fastapi_peer(folder, redis_url, expected) as fastapi, mlserver_peer(folder, expected) as mlserver:
            ours, page, *peers = in_turns(load, load_pages, fastapi, mlserver)
        with installation.database.read() as connection:
            sound = connection.scalar(select(func.count()).where(decisions.c.sequence.is_not(None)))
        assert (sound or 0) >= sum(answered), "some decisions were degraded"
    installation.database.close()

    for (peer, target), seconds in zip(TARGETS.items(), peers, strict=True):
        against_peer(f"Full decision, {label}: CPU a request", ours, peer, seconds, target)
    against_limit("A page of three placements, over one decision", page / ours, 1.8, "times")
    rates = f"{half.per_second:,.0f} of {full.per_second:,.0f} a second (median {half.median_ms:.1f} ms)"
    against_limit(f"p99 latency at {rates}", half.p99_ms, 10, "ms")
    against_limit("Memory of the server", megabytes, 150, "MB")
    against_limit("Start, until ready", server.start_seconds, 1.5, "s")
    spent = {"one event in the server": events.cpu_seconds_each} | {f"a decision in {n}": s for n, s in theirs.items()}
    print("CPU for", ", ".join(f"{what}: {duration(seconds)}" for what, seconds in spent.items()), file=sys.stderr)


def isolate() -> None:
    """Leaves the servers' core to them, and drops the caller's own settings."""
    os.sched_setaffinity(0, OTHER_CORES or [SERVER_CORE])
    for name in [name for name in os.environ if name.startswith("PENCHANT_")]:
        del os.environ[name]


def main(wanted: list[str]) -> None:
    isolate()
    for storage in wanted:
        with ExitStack() as stack:
            folder, redis = Path(stack.enter_context(tempfile.TemporaryDirectory())), stack.enter_context(Redis())
            home = str(folder / "home")
            if storage == "embedded":
                measure("SQLite and memory", folder, redis.url(), {}, PENCHANT_HOME=home)
                continue
            postgres = stack.enter_context(Postgres())
            urls = {"PENCHANT_DATABASE_URL": postgres.new_database(), "PENCHANT_REDIS_URL": redis.url()}
            stores = {"Postgres": psutil.Process(postgres.process.pid), "Redis": psutil.Process(redis.process.pid)}
            measure("Postgres and Redis", folder, redis.url(), stores, PENCHANT_HOME=home, **urls)


if __name__ == "__main__":
    main(sys.argv[1:] or ["production", "embedded"])
