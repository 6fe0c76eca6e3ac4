"""`penchant currency`"""

import typer

from penchant.cli.command import command
from penchant.cli.output import Answer
from penchant.operations import currency
from penchant.operations.installation import Installation
from penchant.operations.results import note_on_unconverted
from penchant_models.summary import Block, Grid, Note

app = typer.Typer()


@command(app)
def show(installation: Installation) -> Answer:
    """Show the currency in which sales are added up, and the rates of others."""
    return _answer(currency.show(installation))


@command(app, "set")
def change(installation: Installation, setting: currency.Setting) -> Answer:
    """Name the currency in which sales are added up, or give the rates of others."""
    return _answer(currency.change(installation, setting))


def _answer(standing: currency.Standing) -> Answer:
    own = standing.currency
    blocks: list[Block] = [Note(f"Sales are added up in {own}." if own else "No currency has been named.")]
    if standing.rates:
        blocks.append(
            Grid("", ["Currency", f"In {own}"], [[code, f"{rate:g}"] for code, rate in standing.rates.items()])
        )
    return Answer(standing, [*blocks, *note_on_unconverted([standing.unconverted])])
