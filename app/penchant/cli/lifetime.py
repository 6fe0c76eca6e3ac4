"""`penchant clv`"""

from pathlib import Path
from typing import Annotated

import typer

from penchant.cli.command import command
from penchant.cli.options import Data, ModelName, VersionNumber
from penchant.cli.output import Answer
from penchant.domain.reading import ReadOptions
from penchant.operations import lifetime
from penchant.operations.installation import Installation
from penchant_models.lifetime.summary import summarise_breakdown
from penchant_models.summary import Block, Facts, Note

app = typer.Typer()


@command(app)
def breakdown(
    installation: Installation,
    model: ModelName,
    data: Data,
    reading: ReadOptions,
    by: Annotated[list[str], typer.Option(metavar="COL", help="An attribute, such as country. Can be repeated.")],
    customer: Annotated[str | None, typer.Option(metavar="COL", help="The column of customer ids.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the groups to this file.")] = None,
    version: VersionNumber = None,
) -> Answer:
    """Compare customers' values by an attribute that another file gives."""
    found = lifetime.break_down(installation, model, data, reading, by, customer, version)
    blocks: list[Block] = [*(Note(note, "quiet") for note in found.notes), *map(summarise_breakdown, found.breakdowns)]
    if out:
        blocks.append(Note(f"Wrote {lifetime.write_breakdowns(found.breakdowns, out):,} rows to {out}."))
    return Answer(found, blocks)


@command(app)
def customer(
    installation: Installation,
    model: ModelName,
    customer_id: Annotated[str, typer.Argument(metavar="ID", help="The customer's id.")],
    version: VersionNumber = None,
) -> Answer:
    """Show one customer's past and value."""
    found = lifetime.customer_value(installation, model, customer_id, version)
    facts = {
        "Value": f"{found.clv:,.2f} ({found.value_bin})",
        "Chance of being alive": f"{found.p_alive:.0%}",
        "Expected purchases": f"{found.expected_purchases:,.2f}, of {found.expected_spend:,.2f} each",
        "First purchase": str(found.first_purchase or "–"),
        "Repeat purchases": f"{found.frequency:,}",
        "Days since the last": f"{found.age_days - found.recency_days:,}",
        "Spent so far": f"{found.total_spend:,.2f}",
    }
    return Answer(found, [Facts(f"Customer {found.customer_id}", facts)])
