"""`penchant customers`"""

from penchant.cli.command import command
from penchant.cli.options import Data
from penchant.cli.output import Answer
from penchant.cli.people import commands
from penchant.domain.imports import CustomerColumns
from penchant.domain.reading import ReadOptions
from penchant.operations.installation import Installation

app = commands("customer")


@command(app, "import")
def import_file(installation: Installation, data: Data, columns: CustomerColumns, reading: ReadOptions) -> Answer:
    """Store each column of a file as a trait, which models and rules use when the customer comes."""
    from penchant.operations.imports.customers import import_file

    loaded = import_file(installation, data, reading, columns)
    return Answer(loaded, loaded.blocks)
