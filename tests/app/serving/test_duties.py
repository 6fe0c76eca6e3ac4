import asyncio

from penchant.api.logs import JsonLines
from penchant.serving.duties import Duty, running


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
