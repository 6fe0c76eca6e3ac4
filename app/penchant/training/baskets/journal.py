"""Baskets from the journal: each purchase event is one, and the catalogue names its items."""

from penchant.training.baskets.options import Options
from penchant.training.journal import Journalled
from penchant.training.purchases import COLUMNS, read_lines, with_labels
from penchant.training.run import Run
from penchant_models.baskets.gather import DATE_PARTS
from penchant_models.values import fold


def read(run: Run[Options]) -> Journalled:
    lines = read_lines(run.database, [name for name in run.options.condition if fold(name) not in DATE_PARTS])
    settings = {**COLUMNS, "layout": "orders", "weight": None}
    if run.options.names:
        return Journalled(lines, dict(settings))
    return Journalled(
        with_labels(lines, run.database), {**settings, "item_name": "item_name", "item_category": "item_category"}
    )
