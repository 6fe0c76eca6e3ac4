"""Training, the same for every kind: read, fit, store, and go live if the gate allows."""

from pydantic import BaseModel

from penchant.domain.kinds import KINDS
from penchant.domain.names import Name
from penchant.domain.reading import ReadOptions
from penchant.operations.installation import Installation
from penchant.operations.models import Described, describe, go_live, prune
from penchant.storage import models
from penchant.training.kinds import Folder
from penchant.training.stored import Stored
from penchant_models.config import Strict


class Publishing(Strict):
    name: Name | None = None
    """The model's name. By default, the target column or the kind."""
    promote: bool = True
    """Make the version live if it passes its gate."""
    unattended: bool = False
    """Replace the live version only if rows that neither has seen rule out that the new one is 1% worse."""


def train(
    installation: Installation, kind: str, data: str, reading: ReadOptions, options: BaseModel, publishing: Publishing
) -> Described:
    from penchant.training.run import Run
    from penchant.training.store import write_draft

    installation.progress("Reading the data")
    run = Run(KINDS[kind], data, reading, options, publishing.name, installation.database, installation.progress)
    name = run.name
    with installation.database.read() as connection:
        models.check_kind(connection, name, kind)
    trained = Folder(kind).train(run)
    installation.progress("Storing the version")
    draft_id = write_draft(run, trained, installation.now())
    changes: list[str] = []
    with installation.change("train", name) as connection:
        version = models.number_draft(connection, draft_id, name, kind)
        if publishing.promote and trained.gate.passed:
            changes = go_live(installation, connection, version)
        version = models.find(connection, name, version.version)
    prune(installation, name)
    return describe(Stored(installation.database, version), changes)
