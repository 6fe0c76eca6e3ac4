"""An experiment's life: drafted, started, widened, stopped or shipped. Changes that would bias it are refused."""

from pydantic import Field
from sqlalchemy import Connection

from penchant.domain.errors import Conflict, NotFound
from penchant.domain.experiments import HOLDBACK, TEST, Design, Experiment, RampStep, Shipment, Traffic
from penchant.domain.names import Name
from penchant.operations.experiments import readouts
from penchant.operations.installation import Installation
from penchant.operations.uses import Uses
from penchant.storage import experiments
from penchant_models.config import Strict
from penchant_models.errors import BadInput
from penchant_models.experiments.assignment import BUCKETS, bands

MAX_EXPERIMENTS = 2000
HARMLESS = ("description", "also", "traffic")
"""The fields that may change while a test runs; traffic only upwards."""


class Widening(Strict):
    traffic: Traffic
    """The share of visitors to enrol, such as 0.5. It can only rise."""


class Shipping(Strict):
    arm: Name | None = None
    """The arm to ship. By default, the readout's winner."""
    holdback: float = Field(0.05, ge=0, le=0.5)
    """The share of visitors kept on the control, to measure how long the effect lasts."""


def every(installation: Installation) -> list[Experiment]:
    with installation.database.read() as connection:
        return experiments.every(connection)


def get(installation: Installation, name: str) -> Experiment:
    with installation.database.read() as connection:
        return experiments.get(connection, name)


def save(installation: Installation, design: Design, *, replace: bool = True) -> Experiment:
    """Adds a draft, or changes an experiment as far as its state allows."""
    with installation.change("save experiment", design.name) as connection:
        known = {experiment.name: experiment for experiment in experiments.every(connection)}
        if (old := known.get(design.name)) is None or old.state == "draft":
            Uses.read(connection).refuse_if_dangling(design)
        if old is None:
            if len(known) >= MAX_EXPERIMENTS:
                raise Conflict(f"There may be {MAX_EXPERIMENTS:,} experiments. Delete some that have stopped.")
            return experiments.add(connection, design, installation.settings.client_code)
        if not replace:
            raise Conflict(f"There is already an experiment {design.name!r}.", "name")
        return _store(connection, _redesigned(installation, old, design))


def start(installation: Installation, name: str) -> Experiment:
    with installation.change("start experiment", name) as connection:
        draft = experiments.get(connection, name)
        if draft.state != "draft":
            again = "" if draft.state == "running" else " Its visitors have seen its arms, so create a new one."
            raise Conflict(f"The experiment {name!r} is {draft.state}, and only a draft can start.{again}")
        _refuse_if_placement_is_taken(connection, draft)
        first = RampStep(at=installation.now(), traffic=draft.traffic)
        return _store(connection, draft.changed(state="running", ramp=[first]))


def widen(installation: Installation, name: str, widening: Widening) -> Experiment:
    with installation.change(f"set traffic to {widening.traffic:g} in experiment", name) as connection:
        old = experiments.get(connection, name)
        try:
            design = Design(**old.model_dump(include=set(Design.model_fields)) | {"traffic": widening.traffic})
        except ValueError:
            raise BadInput(f"At {widening.traffic:g} of traffic, an arm would get no visitors.", "traffic") from None
        return _store(connection, _redesigned(installation, old, design))


def stop(installation: Installation, name: str) -> Experiment:
    """Everybody gets the usual page again. This also withdraws a shipped winner."""
    with installation.change("stop experiment", name) as connection:
        old = experiments.get(connection, name)
        if old.state not in ("running", "shipped"):
            raise Conflict(f"The experiment {name!r} is not running: its state is {old.state}.")
        _refuse_if_placement_is_taken(connection, old)
        now = installation.now()
        shipment = old.shipment and old.shipment.model_copy(update={"ended_at": old.shipment.ended_at or now})
        stopped = _store(connection, old.changed(state="stopped", ended_at=old.ended_at or now, shipment=shipment))
    return _finalised(installation, stopped)


def ship(installation: Installation, name: str, shipping: Shipping) -> Experiment:
    """The test ends, and its whole audience gets one arm, but for the holdback."""
    winner = shipping.arm or _winner(installation, name)
    with installation.change(f"ship {winner} in experiment", name) as connection:
        old = experiments.get(connection, name)
        _refuse_unless_shippable(old, winner, shipping.holdback)
        Uses.read(connection).refuse_if_dangling(old)
        _refuse_if_placement_is_taken(connection, old)
        now = installation.now()
        shipment = Shipment(
            winner=winner, holdback=shipping.holdback, at=now, ended_at=None if shipping.holdback else now
        )
        shipped = _store(connection, old.changed(state="shipped", ended_at=old.ended_at or now, shipment=shipment))
    return _finalised(installation, shipped)


def end_holdback(installation: Installation, name: str) -> Experiment:
    """Gives the winner to the visitors who were held back, and frees the placement for the next test."""
    with installation.change("end the holdback of experiment", name) as connection:
        old = experiments.get(connection, name)
        if old.shipment is None or old.shipment.ended_at is not None:
            raise Conflict(f"The experiment {name!r} has no holdback.")
        shipment = old.shipment.model_copy(update={"ended_at": installation.now()})
        ended = _store(connection, old.changed(shipment=shipment))
    return _finalised(installation, ended)


def delete(installation: Installation, name: str) -> None:
    with installation.change("delete experiment", name) as connection:
        doomed = experiments.get(connection, name)
        if doomed.state in ("running", "shipped"):
            raise Conflict(f"The experiment {name!r} is {doomed.state}. Stop it first.")
        experiments.remove(connection, doomed)


def _store(connection: Connection, experiment: Experiment) -> Experiment:
    experiments.put(connection, experiment)
    return experiment


def _redesigned(installation: Installation, old: Experiment, design: Design) -> Experiment:
    if old.state == "draft":
        return old.changed(**design.model_dump())
    allowed = HARMLESS if old.state == "running" else ("description",)
    for field in Design.model_fields:
        if field not in allowed and getattr(design, field) != getattr(old, field):
            why = "would bias it" if old.state == "running" else "would falsify its record"
            raise Conflict(
                f"The experiment {old.name!r} is {old.state}, and changing its {field} {why}. Create a new one.", field
            )
    if design.traffic < old.traffic:
        raise Conflict(
            f"Traffic cannot fall from {old.traffic:g} to {design.traffic:g}: enrolled visitors would lose their arm "
            "and still be counted in it. Stop the experiment if it does harm.",
            "traffic",
        )
    rise = [RampStep(at=installation.now(), traffic=design.traffic)] if design.traffic > old.traffic else []
    return old.changed(**design.model_dump(), ramp=[*old.ramp, *rise])


def _refuse_if_placement_is_taken(connection: Connection, experiment: Experiment) -> None:
    """Whatever else changes on a placement changes the control of the experiment that is enrolling there."""
    for other in experiments.live(connection):
        if other.open_bands and other.placement == experiment.placement and other.id != experiment.id:
            remedy = "Stop it" if other.state == "running" else "End its holdback"
            raise Conflict(f"The experiment {other.name!r} is being measured on {other.placement!r}. {remedy} first.")


def _winner(installation: Installation, name: str) -> str:
    readout = readouts.read(installation, name)
    if readout.winner is None:
        raise Conflict(f"{readout.reason} To ship an arm all the same, name it.", "arm")
    return readout.winner


def _refuse_unless_shippable(experiment: Experiment, winner: str, holdback: float) -> None:
    if experiment.state == "draft" or experiment.shipment:
        has = "has already been shipped" if experiment.shipment else "has not run"
        raise Conflict(f"The experiment {experiment.name!r} {has}.")
    control, *others = (arm.name for arm in experiment.arms)
    if winner == control:
        raise BadInput(f"{control!r} is the control. To keep the usual page, stop the experiment.", "arm")
    if winner not in others:
        raise BadInput(str(NotFound.among("arm", winner, others)), "arm")
    most = len(bands(experiment.weights)[0]) / BUCKETS
    if holdback and not 1 / BUCKETS <= holdback <= most:
        raise BadInput(
            f"The holdback is taken from the control, so it must be 0, or from {1 / BUCKETS:g} to {most:g}.", "holdback"
        )


def _finalised(installation: Installation, experiment: Experiment) -> Experiment:
    """Stores the readout of each phase that has ended, after which its journal rows may be pruned."""
    for phase in (TEST, HOLDBACK) if experiment.shipment and experiment.shipment.holdback else (TEST,):
        if experiment.period(phase)[1] is not None:
            readouts.read_phase(installation, experiment, phase)
    return experiment
