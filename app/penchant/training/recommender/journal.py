"""Order lines from the journal. An attribute is a feature that pages send."""

from penchant.training.journal import Journalled
from penchant.training.purchases import COLUMNS, read_lines, with_labels
from penchant.training.run import Run
from penchant_models.recommend.config import RecommenderConfig


def read(run: Run[RecommenderConfig]) -> Journalled:
    attribute = run.options.attribute
    lines = with_labels(read_lines(run.database, [attribute] if attribute else []), run.database)
    return Journalled(lines, {**COLUMNS, "rating": None, "item_name": "item_name"})
