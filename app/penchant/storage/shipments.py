"""Brings tests that were shipped under the first schema into their placements."""

from sqlalchemy import Connection

from penchant.domain import shipping
from penchant.storage import experiments, site


def write_earlier_ships(connection: Connection) -> None:
    """Writes each winner in, in the order that schema 0001 applied them: by start, and one with a holdback last."""
    layers = sorted(experiments.shipped(connection), key=lambda one: (bool(one.open_bands), one.ramp[0].at))
    for turn, old in enumerate(layers):
        if old.shipment and not old.shipment.before:
            shipment = old.shipment.model_copy(update={"turn": turn})
            experiment, placement = shipping.shipped(old, shipment, site.placements.get(connection, old.placement))
            experiments.put(connection, experiment)
            site.placements.put(connection, placement.name, placement)
