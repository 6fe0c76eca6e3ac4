import asyncio
import threading
import time

from penchant.api import app
from penchant.api.logs import JsonLines
from penchant.serving.duties import Duty, running
from penchant.storage.batching import in_thread
from tests.servers import ThreadServer


def test_a_failed_duty_is_logged_without_the_text_of_its_fault(caplog):
    async def fail(_):
        int("whsec_hunter2")

    async def run():
        async with running(None, [Duty("count", 60, fail)]):
            await asyncio.sleep(0)

    asyncio.run(run())
    (line,) = map(JsonLines().format, caplog.records)
    assert "Cannot count" in line
    assert "ValueError" in line
    assert "hunter2" not in line


def test_a_server_that_stops_lets_a_dutys_thread_end_first(installation, monkeypatch):
    begun, stopped, ended = threading.Event(), threading.Event(), threading.Event()

    def work():
        begun.set()
        stopped.wait()
        time.sleep(0.2)
        ended.set()

    async def duty(_):
        try:
            await in_thread(work)
        finally:
            stopped.set()

    monkeypatch.setattr(app, "DUTIES", [Duty("work", 60, duty)])
    monkeypatch.setattr(app, "SHUTDOWN_SECONDS", 60)
    with ThreadServer(installation):
        begun.wait()
    assert ended.is_set()
