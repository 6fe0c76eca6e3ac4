"""Updates an experiment's allocation and checks its guardrail. Servers do so by themselves whenever it falls due."""

import logging
from datetime import datetime, timedelta

from sqlalchemy import Connection

from penchant.domain.errors import Conflict
from penchant.domain.experiments import TEST, WELCOME_EVENTS, Experiment, Metric
from penchant.operations.experiments import lifecycle
from penchant.operations.installation import Installation
from penchant.storage import experiments, revisions, tallies
from penchant_models.errors import NoSignal
from penchant_models.experiments.allocation import Learned

GROWTH = 0.02
"""An update falls due once the visitors who teach and their outcomes have grown by this share."""
LONGEST_WAIT = timedelta(minutes=15)
"""After this, any change is enough."""
REST_PER_VISITOR = timedelta(microseconds=300)
"""So a large experiment is read seldom: one of a million visitors every five minutes at most."""

log = logging.getLogger(__name__)


def learn(installation: Installation, name: str) -> Experiment:
    """Learns from the visitors whose window has closed. Stops the test if the guardrail leaves nothing to compare."""
    from penchant.training import experiment_traffic
    from penchant_models.experiments import learning

    now = installation.now()
    with installation.database.read() as connection:
        experiment = experiments.get(connection, name)
        _refuse_unless_learning(experiment)
        evidence = _evidence(connection, experiment, now)
    installation.progress("Reading the journal")
    enrolled = experiment_traffic.read(installation.database, experiment, min(now, experiment.planned_end or now))
    is_personal, guard = experiment.allocation == "personal", None
    facts = experiment_traffic.latest_facts(installation.database, experiment, enrolled) if is_personal else None
    if experiment.guard:
        guard = learning.Guard(
            experiment.guard, -1 if Metric.named(experiment.guard).event_type in WELCOME_EVENTS else 1
        )
    learned = learning.learn(enrolled.run, experiment, now, guard, facts, adapt=experiment.adapts)
    updated = _store(installation, experiment, learned.model_copy(update={"evidence": evidence}))
    if enrolled.run.doubt:
        raise NoSignal(f"The allocation was left as it is. {enrolled.run.doubt}")
    is_over = learned.stopped and (not experiment.adapts or sum(updated.is_open) < 2)
    return lifecycle.stop(installation, name) if is_over and updated.state == "running" else updated


def due(installation: Installation) -> list[str]:
    """The experiments that have enough new to learn from."""
    now = installation.now()
    with installation.database.read() as connection:
        return [each.name for each in experiments.live(connection) if each.learns and _is_due(connection, each, now)]


def keep_up(installation: Installation, names: list[str]) -> None:
    """One experiment that cannot learn holds up no other."""
    faults = []
    for name in names:
        try:
            learn(installation, name)
        except (Conflict, NoSignal) as refusal:
            log.warning("The experiment %s did not learn: %s", name, refusal)
        except Exception as fault:
            faults.append(fault)
    if faults:
        raise faults[0]


def _refuse_unless_learning(experiment: Experiment) -> None:
    if experiment.state != "running":
        raise Conflict(f"The experiment {experiment.name!r} is not running: its state is {experiment.state}.")
    if not experiment.learns:
        raise Conflict(f"The experiment {experiment.name!r} has a fixed split and no guardrail, so nothing to learn.")


def _is_due(connection: Connection, experiment: Experiment, now: datetime) -> bool:
    if (last := experiment.learned) is None:
        return _evidence(connection, experiment, now) > 0
    if now - last.at < last.visitors * REST_PER_VISITOR:
        return False
    news = abs(_evidence(connection, experiment, now) - last.evidence)
    return news > (0 if now - last.at > LONGEST_WAIT else GROWTH * last.evidence)


def _evidence(connection: Connection, experiment: Experiment, now: datetime) -> int:
    end, watched = min(now, experiment.planned_end or now), filter(None, (experiment.metric, experiment.guard))
    closed = min(end, now - timedelta(hours=experiment.window_hours))
    return tallies.evidence(connection, experiment, list(watched), experiment.period(TEST)[0], closed, end)


def _store(installation: Installation, read: Experiment, learned: Learned) -> Experiment:
    """Unless the test has ended or learned meanwhile. Only a stopped arm is worth a line of the audit log."""
    with installation.database.write() as connection:
        revisions.bump(connection, "site")
        current = experiments.get(connection, read.name)
        if (current.id, current.state, current.learned) != (read.id, "running", read.learned):
            return current
        updated = current.changed(learned=learned)
        for arm, was_open, is_open in zip(current.arms, current.is_open, updated.is_open, strict=True):
            if was_open and not is_open:
                installation.log(connection, f"stop the arm {arm.name} by the guardrail of experiment", read.name)
        experiments.put(connection, updated)
    return updated
