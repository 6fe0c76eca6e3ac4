"""The server's part in jobs. Training itself is always in another process, which lives only as long as its job."""

from penchant.operations.installation import Installation
from penchant.operations.jobs import upkeep
from penchant.operations.jobs.worker import Worker
from penchant.serving.duties import Duty
from penchant.serving.engine import Engine
from penchant.storage.batching import in_thread


async def _attend(engine: Engine) -> None:
    if not engine.settings.server_runs_jobs:
        await in_thread(upkeep.tend, Installation.of_server(engine))
        return
    worker = Worker(Installation.of_server(engine))
    try:
        await in_thread(worker.run_ready)
    finally:
        worker.stop()


async def _prune(engine: Engine) -> None:
    await in_thread(upkeep.prune, Installation.of_server(engine))


JOB_DUTIES = (Duty("attend to jobs", 1, _attend), Duty("prune jobs and uploads", upkeep.PRUNE_SECONDS, _prune))
