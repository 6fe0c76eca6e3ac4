"""`penchant orders`"""

import typer

from penchant.cli.command import command
from penchant.cli.options import Data
from penchant.cli.output import Answer
from penchant.domain.imports import OrderImport
from penchant.domain.reading import ReadOptions
from penchant.operations.imports import orders
from penchant.operations.installation import Installation

app = typer.Typer()


@command(app, "import")
def import_file(installation: Installation, data: Data, options: OrderImport, reading: ReadOptions) -> Answer:
    """Store past orders, for retrainings and customers' profiles. They count in no results. Safe to repeat."""
    loaded = orders.import_file(installation, data, reading, options)
    return Answer(loaded, loaded.blocks)
