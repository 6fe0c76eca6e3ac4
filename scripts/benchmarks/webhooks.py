"""Webhooks in and out, through a real server on SQLite and a receiver on this machine. All customers are simulated."""

import asyncio
import hmac
import json
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import Any

from harness import against_limit

from penchant.domain.settings import Settings
from penchant.operations.installation import Installation

sys.path.append(str(Path(__file__).parents[2]))
from tests.servers import ProcessServer
from tests.services import free_port, wait_until
from tests.shop import Shop, audience

SECRET = "benchmark"
SEGMENT_LIMIT_MS, AEP_LIMIT_MS = 5000, 2000
CUSTOMERS, AUDIENCES = 1000, 5


def milliseconds(call: Callable[..., object], *arguments: object, **keywords: object) -> float:
    start = time.perf_counter()
    call(*arguments, **keywords)
    return (time.perf_counter() - start) * 1000


def incoming(server: Any) -> None:
    def segment(sent: object) -> None:
        body = json.dumps(sent).encode()
        headers = {"X-Signature": hmac.new(SECRET.encode(), body, "sha1").hexdigest()}
        server.http.post("/v1/webhooks/segment", content=body, headers=headers).raise_for_status()

    def aep(sent: object) -> None:
        server.http.post("/v1/webhooks/aep", json=sent).raise_for_status()

    traits = {f"trait{number}": "value" for number in range(10)}
    memberships = {"ups": {f"audience{number}": {"status": "realized"} for number in range(10)}}
    calls = [{"type": "identify", "userId": f"s{number}", "traits": traits} for number in range(5100)]
    profiles = [{"identityMap": {"CRMID": [{"id": n}]}, "segmentMembership": memberships, **traits} for n in range(100)]
    one_call = median(milliseconds(segment, call) for call in calls[:100])
    against_limit("Segment: an identify with 10 traits", one_call, SEGMENT_LIMIT_MS, "ms")
    against_limit("Segment: a batch of 5,000 of them", milliseconds(segment, calls[100:]), SEGMENT_LIMIT_MS, "ms")
    deletion = milliseconds(segment, {"type": "delete", "userId": "s0"})
    against_limit("Segment: a server's first delete", deletion, SEGMENT_LIMIT_MS, "ms")
    one_profile = median(milliseconds(aep, profile) for profile in profiles)
    against_limit("Experience Platform: 10 audiences and 10 attributes", one_profile, AEP_LIMIT_MS, "ms")


def outgoing(server: Any) -> None:
    def decide_for_all(group: str) -> list[float]:
        customers = [f"{group}{number}" for number in range(CUSTOMERS)]
        return sorted(milliseconds(server.decide, customer_id=one, features={"nights": 9}) for one in customers)

    arrivals, port = list[float](), free_port()
    threading.Thread(target=asyncio.run, args=[receive(port, arrivals)], daemon=True).start()
    alone = decide_for_all("a")
    server.admin.post("/webhooks", json={"url": f"http://127.0.0.1:{port}/"}).raise_for_status()
    decide_for_all("b")
    wait_until(lambda: len(arrivals) >= CUSTOMERS * AUDIENCES, 60)
    each = (arrivals[-1] - arrivals[0]) * 1000 / len(arrivals)
    against_limit("A message to a receiver that answers at once, on one worker", each, 5, "ms")
    decide_for_all("c")
    busy = decide_for_all("d")
    for name, place in (("median", CUSTOMERS // 2), ("99th percentile", CUSTOMERS * 99 // 100)):
        against_limit(f"A new customer's decision, {name}: no webhook", alone[place], 50, "ms")
        against_limit(f"A new customer's decision, {name}: while a backlog is sent", busy[place], 50, "ms")


async def receive(port: int, arrivals: list[float]) -> None:
    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(ConnectionError, EOFError):
            while await reader.readuntil(b"}}"):
                arrivals.append(time.perf_counter())
                writer.write(b"HTTP/1.1 204 No Content\r\n\r\n")

    await (await asyncio.start_server(answer, "127.0.0.1", port)).serve_forever()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings.model_construct(
            home=Path(folder, "home"), webhook_networks="127.0.0.1", segment_secret=SECRET
        )
        installation = Installation.open(settings, "benchmark")
        Shop(installation).site([audience(f"over-{nights}", "nights", ">", nights) for nights in range(AUDIENCES)])
        with ProcessServer(installation) as running:
            incoming(running)
            outgoing(running)
