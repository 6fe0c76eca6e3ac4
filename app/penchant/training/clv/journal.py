"""Purchases from the journal, each with its event's value."""

from penchant.domain.kinds import CLV
from penchant.training.clv.options import Options
from penchant.training.journal import Journalled
from penchant.training.purchases import read_orders
from penchant.training.run import Run
from penchant_models.errors import BadInput


def read(run: Run[Options]) -> Journalled:
    if run.options.model == "subscription":
        raise BadInput("The journal holds purchases, not subscriptions. Train this model from a file.", "model")
    columns = {"customer": "customer_id", "date": "date", "amount": "value"}
    orders = read_orders(run.database).drop("items")
    if (
        run.live
        and (first_day := run.live.of(CLV).report.first_day)
        and first_day < (start := orders["date"][0].date())
    ):
        run.notes.append(f"The journal's purchases begin on {start}, and those of the live version on {first_day}.")
    return Journalled(orders, {**columns, "quantity": None, "price": None})
