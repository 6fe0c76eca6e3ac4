"""A call of Target's Delivery API beside a plain decision, on one server. Needs wrk, Postgres, Redis and Linux.

    python scripts/benchmarks/delivery.py [production] [embedded]

The site, the model and the load are those of `serving.py`. The two kinds of call take turns, and the median is kept.
"""

import json
import os
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from harness import against_limit, duration
from serving import OTHER_CORES, SERVER_CORE, Postgres, Redis, Running, free_port, running, samples, set_up
from sqlalchemy import func, select

from penchant.storage.decisions import decisions

ROUNDS, SECONDS, LIMIT = 9, 1, 1.3


def as_delivery(line: str) -> str:
    """What Adobe's Node SDK sends for the same visitor."""
    asked = json.loads(line)
    parameters = asked["features"] | {"penchant.cart": ",".join(asked["cart"])}
    return json.dumps(
        {
            "requestId": "@-#",
            "id": {"tntId": asked["visitor_id"]},
            "context": {"channel": "web", "address": {"url": "https://shop.example/book"}},
            "experienceCloud": {"analytics": {"logging": "server_side", "supplementalDataId": "5342-2A4E"}},
            "execute": {"mboxes": [{"index": 0, "name": asked["placement"], "parameters": parameters}]},
        }
    )


def check_equal_answers(server: Running, folder: Path, key: str, path: str) -> None:
    for body in samples(folder / "decisions"):
        plain = server.post("/v1/decide", body, key)
        [option] = server.post(path, as_delivery(body))["execute"]["mboxes"][0]["options"]
        assert option["content"] == plain["experience"]["content"] | {"offers": plain["offers"]}


def measure(label: str, folder: Path, **environment: str) -> None:
    installation, key = set_up(folder, environment)
    (folder / "deliveries").write_text("\n".join(map(as_delivery, (folder / "decisions").read_text().splitlines())))
    port, path = free_port(), f"/target/{key}/rest/v1/delivery?imsOrgId=shop%40AdobeOrg&sessionId=s@"
    serve = [sys.executable, "-m", "penchant", "serve", "--port", port]
    with running(serve, port, "/readyz", folder, **environment) as server:
        check_equal_answers(server, folder, key, path)
        calls = [("/v1/decide", folder / "decisions"), (path, folder / "deliveries")]
        _, *rounds = ([server.load(*call, key, seconds=SECONDS) for call in calls] for _ in range(1 + ROUNDS))
        with installation.database.read() as connection:
            sound = connection.scalar(select(func.count()).where(decisions.c.sequence.is_not(None)))
        assert (sound or 0) >= sum(load.requests for pair in rounds for load in pair), "some calls were not decided"
    installation.database.close()
    plain, delivery = (median(load.cpu_seconds_each for load in loads) for loads in zip(*rounds, strict=True))
    job = f"Delivery call over plain decision, {label}: CPU ({duration(delivery)}, {duration(plain)})"
    against_limit(job, median(ours.cpu_seconds_each / base.cpu_seconds_each for base, ours in rounds), LIMIT, "×")


def main(wanted: list[str]) -> None:
    os.sched_setaffinity(0, OTHER_CORES or [SERVER_CORE])
    for name in [name for name in os.environ if name.startswith("PENCHANT_")]:
        del os.environ[name]
    for storage in wanted:
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            if storage == "embedded":
                measure("SQLite and memory", folder, PENCHANT_HOME=str(folder / "home"))
                continue
            postgres, redis = stack.enter_context(Postgres()), stack.enter_context(Redis())
            urls = {"PENCHANT_DATABASE_URL": postgres.new_database(), "PENCHANT_REDIS_URL": redis.url()}
            measure("Postgres and Redis", folder, PENCHANT_HOME=str(folder / "home"), **urls)


if __name__ == "__main__":
    main(sys.argv[1:] or ["production", "embedded"])
