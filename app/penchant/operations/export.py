"""Writing a version's tables to a file."""

from functools import partial
from pathlib import Path

from penchant.domain.errors import NotFound
from penchant.operations import models
from penchant.operations.installation import Installation
from penchant.operations.recommend import has_customer_offers, offer_frames
from penchant.training.kinds import TRAINERS


def export(
    installation: Installation, name: str, out: Path, table: str | None = None, number: int | None = None
) -> int:
    """Writes the table named, or else the kind's main one, and returns its number of rows."""
    from penchant.tables.writer import write_table

    model = models.stored(installation, name, number)
    exports = TRAINERS[model.version.kind].exports()
    if has_customer_offers(model):
        # Offers pass through serving's last filter, which a kind's folder cannot import.
        exports = {"offers": partial(offer_frames, installation), **exports}
    if table is not None and table not in exports:
        raise NotFound.among(f"{model.version.kind} table", table, exports)
    return write_table(exports[table or next(iter(exports))](model), out)
