"""Items from the catalogue. It has a name and a category for each, and no other text."""

from penchant.storage import training_queries
from penchant.training.journal import Journalled
from penchant.training.run import Run
from penchant.training.sessions import gather
from penchant.training.similar.options import Options
from penchant_models.errors import NoSignal


def read(run: Run[Options]) -> Journalled:
    items = gather(run.database, training_queries.catalogue()).drop("folded")
    if not items["name"].count():
        raise NoSignal("No item in the catalogue has a name. Import some with `penchant items import`.")
    if lost := [name for name in (*run.options.text, *run.options.attribute) if name not in items.columns]:
        run.notes.append(f"The catalogue's name and category stand in for {', '.join(lost)}.")
    attributes = ["category"] if items["category"].count() else []
    return Journalled(items, {"id": "item", "text": ["name"], "attribute": attributes, "truth": None})
