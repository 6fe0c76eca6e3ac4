"""Training, the same for every kind: read, fit, store, and go live if the gate allows."""

from pathlib import PurePath
from typing import TYPE_CHECKING

from pydantic import BaseModel, JsonValue
from sqlalchemy import Connection

from penchant.domain.kinds import KINDS
from penchant.domain.names import Name
from penchant.domain.reading import ReadOptions
from penchant.domain.sources import JOURNAL
from penchant.domain.versions import Version
from penchant.operations.installation import Installation
from penchant.operations.models import Described, describe, go_live, prune, stored
from penchant.storage import models
from penchant.storage.webhooks.outbox import announce
from penchant.training.kinds import TRAINERS, items_of
from penchant.training.stored import Stored
from penchant_models.config import Strict
from penchant_models.errors import BadInput, Option

if TYPE_CHECKING:
    from penchant.training.replacing import Judgement


class Promotion(Strict):
    promote: bool = True
    """Make the version live if it passes its gate and is not clearly worse than the live one."""
    unattended: bool = False
    """Replace the live version only if rows that neither has seen rule out that the new one is 1% worse."""


class Publishing(Promotion):
    name: Name | None = None
    """The model's name. By default, the target column or the kind."""


def train(
    installation: Installation,
    kind: str,
    data: str,
    reading: ReadOptions,
    options: BaseModel,
    publishing: Publishing,
    cluster: str | None = None,
    source: str | None = None,
) -> Described:
    """`data` may be the word `journal`. `cluster` is the address of a Dask scheduler, for a kind that can use one.

    `source` is the name under which the user knows the data, if that is not the name of its file.
    """
    from penchant.tables.cluster import connect
    from penchant.training.draft import write_draft
    from penchant.training.erased import clean_draft
    from penchant.training.journal import from_journal
    from penchant.training.replacing import judge
    from penchant.training.run import Run

    if cluster is not None and data == JOURNAL:
        raise BadInput(f"The journal is read on this machine, so {Option('cluster')} does not apply.", "cluster")
    database, progress = installation.database, installation.progress
    progress("Reading the data")
    with connect(cluster if KINDS[kind].trains_on_cluster else None) as workers:
        run = Run(
            KINDS[kind],
            data,
            reading,
            options,
            publishing.name,
            database,
            progress,
            installation.now(),
            workers,
            publishing.unattended,
            items_of=items_of,
        )
        with database.read() as connection:
            models.check_name(connection, run.name, kind)
        if data == JOURNAL:
            run = from_journal(run, TRAINERS[kind].read_journal)
        trained = TRAINERS[kind].train(run)
        progress("Storing the version")
        draft = write_draft(run, trained, source or _source_name(data), installation.now())
        judgement = None
        if publishing.promote and trained.gate.passed and run.live:
            progress("Comparing with the live version")
            judgement = judge(run, draft, run.live)
    clean_draft(database, draft.version.id, run.now)
    with installation.change("train", run.name) as connection:
        version = models.number_draft(connection, draft.version.id, run.name, kind)
        changes = _publish(installation, connection, version, publishing, judgement)
        version = models.find(connection, run.name, version.version)
    prune(installation, run.name)
    return describe(Stored(database, version), changes)


def retrain(
    installation: Installation,
    name: str,
    promotion: Promotion,
    options: BaseModel | None = None,
    reading: ReadOptions | None = None,
) -> Described:
    """From the model's history and the journal, with the live version's options where `options` sets none."""
    model = stored(installation, name)
    kind = model.version.kind
    options = options or TRAINERS[kind].options.model_validate(required_options(model))
    return train(
        installation, kind, JOURNAL, reading or ReadOptions(), options, Publishing(name=name, **dict(promotion))
    )


def required_options(model: Stored) -> dict[str, JsonValue]:
    """The options of a version without which its kind cannot be trained."""
    fields = TRAINERS[model.version.kind].options.model_fields
    return {option: model.origin.options[option] for option, field in fields.items() if field.is_required()}


def _source_name(data: str) -> str:
    """A URL may hold a password, and a folder the name of whoever trained."""
    from penchant.tables.objects import in_object_store
    from penchant.tables.reader import is_url

    if is_url(data) and not in_object_store(data):
        return "a database"
    return PurePath(data.rpartition("@")[2].partition("?")[0] if is_url(data) else data).name or data


def _publish(
    installation: Installation,
    connection: Connection,
    version: Version,
    promotion: Promotion,
    judgement: "Judgement | None",
) -> list[str]:
    if not version.gate.passed:
        announce(
            connection, "model.gate_failed", version.announced | {"reason": version.gate.reason}, installation.now()
        )
        return []
    if not promotion.promote:
        return []
    live = models.find(connection, version.name)
    if live.live and (reason := _reason_to_wait(live, promotion, judgement)):
        models.keep_waiting(connection, version, reason)
        announce(connection, "model.waiting", version.announced | {"reason": reason}, installation.now())
        return []
    return [
        *([judgement.reason] if judgement and judgement.reason else []),
        *go_live(installation, connection, version),
    ]


def _reason_to_wait(live: Version, promotion: Promotion, judgement: "Judgement | None") -> str | None:
    if judgement is None or judgement.live_id != live.id:
        return f"Version {live.version} went live while it was being trained, and the two were not compared."
    if live.paused and promotion.unattended:
        return f"A rollback has paused unattended promotion, until somebody promotes or resumes. {judgement.reason}"
    return None if judgement.may_replace else judgement.reason
