"""What the console's tests run on, without the cost of training models or of starting a process for each job."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from penchant.domain.settings import Settings
from penchant.operations import backup
from penchant.operations.installation import Installation
from penchant.operations.jobs import control
from penchant.operations.jobs.attempt import attempt
from penchant.operations.jobs.worker import Worker
from penchant.operations.webhooks import manage
from tests.released import RELEASE
from tests.servers import ThreadServer


@contextmanager
def serving_the_release(home, **stores):
    """A server on the release's backup: a model of each kind, people, traffic, and no webhook. It runs no jobs."""
    installation = Installation.open(Settings.model_construct(home=home, **stores), "tester")
    with ThreadPoolExecutor() as thread:  # since Playwright may hold this one's event loop
        thread.submit(backup.restore, installation, RELEASE / "penchant.backup").result()
    for webhook in manage.every(installation):
        manage.delete(installation, webhook.id)
    with closing(installation.database), ThreadServer(installation, run_jobs=False) as running:
        yield running


def run_job_here(installation, job_id=None):
    """Runs that job, or the newest, in this process, which has already loaded the libraries."""

    class Here(Worker):
        def _attempt(self, lease):
            with TemporaryDirectory() as folder:
                attempt(installation, lease, Path(folder))

    job_id = job_id or control.latest(installation, 1)[0].id
    Here(installation).run_job(job_id)
    return control.get(installation, job_id)
