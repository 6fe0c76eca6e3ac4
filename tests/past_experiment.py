"""A running experiment whose visitors came yesterday."""

from dataclasses import replace
from datetime import timedelta

from penchant.domain.experiments import TEST, Arm, Design, Exposure
from penchant.operations.experiments import lifecycle
from penchant.storage import exposures
from tests import journals


def run_experiment(shop, rows, **design):
    """The experiment `test` on the rows of a trial. Buyers come back later with a feature that gives them away."""
    shop.slot()
    installation = shop.installation
    drafted = Design(
        name="test", placement="slot", arms=(Arm(name="usual"), Arm(name="pitch", content={"text": "Go"})), **design
    )
    earlier = replace(installation, now=lambda: journals.ago(days=2))
    experiment = lifecycle.start(earlier, lifecycle.save(earlier, drafted).name)
    at, decisions, orders, enrolled = journals.ago(days=1), [], [], []
    for number, row in enumerate(rows.iter_rows(named=True)):
        position, who = int(row.pop("arm") == "pitch"), {"visitor_id": f"v{number}", "session_id": f"s{number}"}
        enrolled.append(Exposure(experiment.id, TEST, who["visitor_id"], position, 0, at, None, None, None))
        if row.pop("bought"):
            orders.append(who | {"at": at + timedelta(minutes=1), "value": 30})
            decisions.append(who | {"at": at + timedelta(minutes=2), "experiment": "test", "features": {"paid": 1}})
        decisions.append(who | {"at": at, "experiment": "test", "features": row})
    with installation.database.write() as connection:
        exposures.record(connection, enrolled)
    journals.write(installation, decisions, orders)
