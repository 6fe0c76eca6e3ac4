"""`penchant worker`"""

import logging.config
import signal
from contextlib import closing

import typer

from penchant.cli.command import read_settings, refusals
from penchant.operations.installation import Installation

app = typer.Typer()


@app.command()
def worker() -> None:
    """Run jobs and schedules, one at a time, until stopped. Start several to run several."""
    from penchant.operations import logs
    from penchant.operations.jobs.worker import Worker

    logging.config.dictConfig(logs.CONFIGURATION)
    with refusals():
        installation = Installation.open(read_settings(), "worker")
        running = Worker(installation)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: running.stop())
        logging.getLogger(__name__).info("Waiting for jobs.")
        with closing(installation.database):
            running.run()
