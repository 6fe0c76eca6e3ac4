"""Purchases from the whole record of sales, each with its value."""

import polars as pl

from penchant.domain.kinds import CLV
from penchant.storage.lifetime import values_of
from penchant.training.clv.options import Options
from penchant.training.journal import Journalled
from penchant.training.purchases import Extent, as_journalled, read_amounts
from penchant.training.run import Run
from penchant.training.stored import Stored
from penchant_models.errors import BadInput


def read(run: Run[Options]) -> Journalled:
    if run.options.model == "subscription":
        raise BadInput("The journal holds purchases, not subscriptions. Train this model from a file.", "model")
    return as_journalled(read_amounts(run, _extent), ["order", "customer", "date", "amount"], quantity=None, price=None)


def _extent(version: Stored) -> Extent:
    """The model counts a customer's orders of one day as one purchase."""
    repeats = pl.concat(version.select(values_of(version.version.id, "frequency")))["frequency"]
    return Extent(int((repeats + 1).sum()), version.of(CLV).report.as_of or version.version.trained_at.date())
