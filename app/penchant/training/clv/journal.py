"""Purchases from the journal, each with its event's value."""

from penchant.training.clv.options import Options
from penchant.training.journal import Journalled
from penchant.training.purchases import read_orders
from penchant.training.run import Run
from penchant_models.errors import BadInput


def read(run: Run[Options]) -> Journalled:
    if run.options.model == "subscription":
        raise BadInput("The journal holds purchases, not subscriptions. Train this model from a file.", "model")
    columns = {"customer": "customer_id", "date": "date", "amount": "value"}
    return Journalled(read_orders(run.database).drop("items"), {**columns, "quantity": None, "price": None})
