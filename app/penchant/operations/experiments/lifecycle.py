"""An experiment's life: drafted, started, widened, stopped or shipped. Changes that would bias it are refused."""

from pydantic import Field
from sqlalchemy import Connection

from penchant.domain.errors import Conflict, NotFound
from penchant.domain.experiments import HOLDBACK, POLICY, TEST, Design, Experiment, RampStep, Shipment, Traffic
from penchant.domain.names import Name
from penchant.domain.shipping import placed, shipped, withdrawn
from penchant.operations import offer_checks, site
from penchant.operations.experiments import metrics, readouts
from penchant.operations.installation import Installation
from penchant.operations.uses import Uses
from penchant.storage import experiments
from penchant.storage.site import placements
from penchant_models.config import Strict
from penchant_models.errors import BadInput
from penchant_models.experiments.assignment import BUCKETS, bands
from penchant_models.experiments.policy import Policy

MAX_EXPERIMENTS = 2000
MAX_HOLDBACK = 0.5
HARMLESS = ("description", "also", "traffic")
"""The fields that may change while a test runs; traffic only upwards."""


class Widening(Strict):
    traffic: Traffic
    """The share of visitors to enrol, such as 0.5. It can only rise."""


class Shipping(Strict):
    arm: Name | None = None
    """The arm to ship. By default, the personal policy if one has been learned, and else the readout's winner."""
    holdback: float = Field(0.05, ge=0, le=MAX_HOLDBACK)
    """The share of visitors who stay on the page as it was, to measure how long the effect lasts."""


def every(installation: Installation) -> list[Experiment]:
    with installation.database.read() as connection:
        return experiments.every(connection)


def get(installation: Installation, name: str) -> Experiment:
    with installation.database.read() as connection:
        return experiments.get(connection, name)


def save(installation: Installation, design: Design, *, replace: bool = True, new_event: bool = False) -> Experiment:
    """Adds a draft, or changes an experiment as far as its state allows.

    `new_event` confirms a deciding metric whose type of event has never come.
    """
    with installation.change("save experiment", design.name) as connection:
        known = {experiment.name: experiment for experiment in experiments.every(connection)}
        installation.expect(f"the experiment {design.name}", (old := known.get(design.name)) and old.as_set)
        if old is None or old.state == "draft":
            Uses.read(connection).refuse_if_dangling(design)
            offer_checks.refuse_unknown(
                connection, f"In the experiment {design.name!r}", design.arms, old.arms if old else ()
            )
        metrics.refuse_unknown(connection, design, old, new_event)
        if old is None:
            if len(known) >= MAX_EXPERIMENTS:
                raise Conflict(f"There may be {MAX_EXPERIMENTS:,} experiments. Delete some that have stopped.")
            return experiments.add(connection, design, installation.settings.client_code)
        if not replace:
            raise Conflict(f"There is already an experiment {design.name!r}.", "name")
        return _store(connection, _redesigned(installation, old, design))


def start(installation: Installation, name: str) -> Experiment:
    with installation.change("start experiment", name) as connection:
        draft = _as_seen(installation, connection, name)
        if draft.state != "draft":
            again = "" if draft.state == "running" else " Its visitors have seen its arms, so create a new one."
            raise Conflict(f"The experiment {name!r} is {draft.state}, and only a draft can start.{again}")
        _refuse_if_placement_is_taken(connection, draft)
        first = RampStep(at=installation.now(), traffic=draft.traffic)
        return _store(connection, draft.changed(state="running", ramp=[first]))


def widen(installation: Installation, name: str, widening: Widening) -> Experiment:
    with installation.change(f"set traffic to {widening.traffic:g} in experiment", name) as connection:
        old = _as_seen(installation, connection, name)
        try:
            design = Design(**old.model_dump(include=set(Design.model_fields)) | {"traffic": widening.traffic})
        except ValueError:
            raise BadInput(f"At {widening.traffic:.0%} of traffic, an arm would get no visitors.", "traffic") from None
        return _store(connection, _redesigned(installation, old, design))


def stop(installation: Installation, name: str) -> Experiment:
    """Ends a test, or withdraws what it shipped from the placement."""
    with installation.change("stop experiment", name) as connection:
        old = _as_seen(installation, connection, name)
        if old.state not in ("running", "shipped"):
            raise Conflict(f"The experiment {name!r} is not running: its state is {old.state}.")
        _refuse_if_placement_is_taken(connection, old)
        now = installation.now()
        stopped = old.changed(state="stopped", ended_at=old.ended_at or now)
        if old.shipment:
            kept = _withdraw(installation, connection, old)
            ended = {"ended_at": old.shipment.ended_at or now, "before": (), "after": (), "kept": tuple(kept)}
            stopped = stopped.changed(shipment=old.shipment.model_copy(update=ended))
        _store(connection, stopped)
    return _finalised(installation, stopped)


def _withdraw(installation: Installation, connection: Connection, experiment: Experiment) -> list[str]:
    """Takes the winner out of the placement, and names the experiences that stay because they were edited since."""
    placement = placements.get(connection, experiment.placement)
    every_ship = experiments.shipped(connection, placement.name)
    later = every_ship[every_ship.index(experiment) + 1 :]
    experiences, kept, rewritten = withdrawn(experiment, later, placement.experiences)
    for other in rewritten:
        _store(connection, other)
    site.rewrite(installation, connection, placed(placement, experiences))
    return kept


def ship(installation: Installation, name: str, shipping: Shipping) -> Experiment:
    """The test ends, and its winner is written into the placement. The holdback keeps the page as it was."""
    winner = shipping.arm or _winner(installation, name)
    with installation.change(f"ship {winner} in experiment", name) as connection:
        old = _as_seen(installation, connection, name)
        _refuse_unless_shippable(old, winner, shipping.holdback)
        Uses.read(connection).refuse_if_dangling(old)
        _refuse_if_placement_is_taken(connection, old)
        now = installation.now()
        earlier = [one.shipment.turn for one in experiments.shipped(connection, old.placement) if one.shipment]
        shipment = Shipment(
            winner=winner,
            holdback=shipping.holdback,
            at=now,
            ended_at=None if shipping.holdback else now,
            policy=_policy(old) if winner == POLICY else None,
            turn=max(earlier, default=0) + 1,
        )
        ended = old.changed(ended_at=old.ended_at or now)
        experiment, placement = shipped(ended, shipment, placements.get(connection, old.placement))
        _store(connection, experiment)
        site.rewrite(installation, connection, placement)
    return _finalised(installation, experiment)


def end_holdback(installation: Installation, name: str) -> Experiment:
    """Those who were kept on the old page get the placement as it is, which is then free for the next test."""
    with installation.change("end the holdback of experiment", name) as connection:
        old = _as_seen(installation, connection, name)
        if old.shipment is None or old.shipment.ended_at is not None:
            raise Conflict(f"The experiment {name!r} has no holdback.")
        shipment = old.shipment.model_copy(update={"ended_at": installation.now()})
        ended = _store(connection, old.changed(shipment=shipment))
    return _finalised(installation, ended)


def delete(installation: Installation, name: str) -> Experiment:
    with installation.change("delete experiment", name) as connection:
        doomed = _as_seen(installation, connection, name)
        if doomed.open_bands:
            raise Conflict(f"The experiment {name!r} is {doomed.state}. {_way_out(doomed)} first.")
        experiments.remove(connection, doomed)
    return doomed


def _as_seen(installation: Installation, connection: Connection, name: str) -> Experiment:
    experiment = experiments.get(connection, name)
    installation.expect(f"the experiment {name}", experiment.as_set)
    return experiment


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
            f"Traffic cannot fall from {100 * old.traffic:g}% to {100 * design.traffic:g}%: enrolled visitors would "
            "lose their arm and still be counted in it. Stop the experiment if it does harm.",
            "traffic",
        )
    rise = [RampStep(at=installation.now(), traffic=design.traffic)] if design.traffic > old.traffic else []
    return old.changed(**design.model_dump(), ramp=[*old.ramp, *rise])


def _refuse_if_placement_is_taken(connection: Connection, experiment: Experiment) -> None:
    """Whatever else changes on a placement changes the control of the experiment that is enrolling there."""
    for other in experiments.live(connection):
        if other.placement == experiment.placement and other.id != experiment.id:
            measured = f"The experiment {other.name!r} is being measured on {other.placement!r}"
            raise Conflict(f"{measured}. {_way_out(other)} first.")


def _way_out(experiment: Experiment) -> str:
    return "Stop it" if experiment.state == "running" else "End its holdback"


def _policy(experiment: Experiment) -> Policy | None:
    """What it has learned, with the arms that the guardrail has stopped put out of reach."""
    if (policy := experiment.policy) is None:
        return None
    base = (gain if is_open else -1e300 for gain, is_open in zip(policy.base, experiment.is_open, strict=True))
    return policy.model_copy(update={"base": tuple(base)})


def _winner(installation: Installation, name: str) -> str:
    if get(installation, name).policy:
        return POLICY
    readout = readouts.read(installation, name)
    if readout.winner is None:
        raise Conflict(f"{readout.reason} To ship an arm all the same, name it.", "arm")
    return readout.winner


def _refuse_unless_shippable(experiment: Experiment, winner: str, holdback: float) -> None:
    if experiment.state == "draft" or experiment.shipment:
        has = "has already been shipped" if experiment.shipment else "has not run"
        raise Conflict(f"The experiment {experiment.name!r} {has}.")
    control, *others = (arm.name for arm in experiment.arms)
    others += [POLICY] if experiment.policy else []
    if winner == control:
        raise BadInput(f"{control!r} is the control. To keep the usual page, stop the experiment.", "arm")
    if winner not in others:
        raise BadInput(str(NotFound.among("arm", winner, others)), "arm")
    most = MAX_HOLDBACK if experiment.adapts else min(len(bands(experiment.weights)[0]) / BUCKETS, MAX_HOLDBACK)
    if holdback and not 1 / BUCKETS <= holdback <= most:
        span = f"{100 / BUCKETS:g}% to {100 * most:g}%"
        raise BadInput(f"The holdback is taken from the control, so it must be 0, or from {span}.", "holdback")


def _finalised(installation: Installation, experiment: Experiment) -> Experiment:
    """Stores the readout of each phase that has ended, after which its journal rows may be pruned."""
    for phase in (TEST, HOLDBACK) if experiment.shipment and experiment.shipment.holdback else (TEST,):
        if experiment.period(phase)[1] is not None:
            readouts.read_phase(installation, experiment, phase)
    return experiment
