"""What a server does for outgoing webhooks in the background."""

from datetime import datetime, timedelta
from functools import partial

from penchant.domain.experiments import TEST, Experiment
from penchant.domain.settings import Settings
from penchant.integrations.webhooks import audiences, outgoing
from penchant.operations import pool
from penchant.operations.experiments.readouts import read_phase
from penchant.operations.installation import Installation
from penchant.serving.duties import Duty, upkeep
from penchant.serving.engine import Engine
from penchant.storage import experiments
from penchant.storage.batching import in_thread
from penchant.storage.database import Database
from penchant.storage.stepping import for_each
from penchant.storage.webhooks import deliveries, outbox, registry

VERDICT_SECONDS = 300
PRUNE_SECONDS = 60


def announce_verdicts(installation: Installation) -> None:
    """The first `ship` or `stop` of each running experiment, once."""
    for_each(_undecided(installation), partial(_announce_verdict, installation))


def _announce_verdict(installation: Installation, experiment: Experiment) -> None:
    readout = read_phase(installation, experiment, TEST)
    if readout.verdict in ("ship", "stop"):
        fields = readout.model_dump(include={"verdict", "winner", "reason", "day", "visitors"})
        data = {"experiment": experiment.name, **fields}
        with installation.database.write() as connection:
            if registry.move_bookmark(connection, _bookmark(experiment), None, readout.verdict):
                outbox.announce(connection, "experiment.verdict", data, installation.now())


def prune(database: Database, settings: Settings, now: datetime) -> None:
    """A customer's last audiences are kept as long as their events, and only while someone listens."""
    deliveries.prune(database, now)
    deliveries.remove_orphans(database)
    with database.read() as connection:
        listened_for = audiences.listening_since(connection) is not None
    deliveries.forget_memberships(database, now - timedelta(days=settings.event_days * listened_for))


def _undecided(installation: Installation) -> list[Experiment]:
    with installation.database.read() as connection:
        if not any(webhook.wants("experiment.verdict") for webhook in registry.enabled(connection)):
            return []
        running = [experiment for experiment in experiments.every(connection) if experiment.state == "running"]
        return [experiment for experiment in running if not registry.bookmark(connection, _bookmark(experiment))]


def _bookmark(experiment: Experiment) -> str:
    return f"verdict of experiment {experiment.id}"


async def _follow_audiences(engine: Engine) -> None:
    while await in_thread(audiences.follow, engine.database, engine.database.clock.now()):
        pass


async def _watch_verdicts(engine: Engine) -> bool:
    installation = Installation.of_server(engine)
    if await in_thread(_undecided, installation):
        if not await engine.takes_turn("verdicts", VERDICT_SECONDS):
            return False
        await in_thread(pool.once, announce_verdicts, installation)
    return True


WEBHOOK_DUTIES = (
    Duty("send webhooks", 1, lambda engine: outgoing.send_due(engine.database, engine.settings.webhook_networks)),
    Duty("announce audiences", 1, _follow_audiences),
    Duty("announce verdicts", 10, _watch_verdicts, shared=True),
    upkeep("prune the outbox", PRUNE_SECONDS, prune),
)
