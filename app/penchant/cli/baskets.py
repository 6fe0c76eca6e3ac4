"""`penchant baskets`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from penchant.cli.command import command
from penchant.cli.options import VersionNumber
from penchant.cli.output import Answer
from penchant.operations import baskets
from penchant.operations.installation import Installation
from penchant_models.baskets.queries import CompanionQuery, ItemsetQuery, Page, ProspectQuery, RuleQuery
from penchant_models.baskets.summary import named, rule_grid
from penchant_models.summary import Block, Grid, Note

app = typer.Typer()
Model = Annotated[str, typer.Argument(metavar="[MODEL]", help="The model's name.")]


@command(app)
def rules(
    installation: Installation, query: RuleQuery, model: Model = "baskets", version: VersionNumber = None
) -> Answer:
    """List the top rules by any measure, or those for an item."""
    page = baskets.rules(installation, model, query, version)
    return Answer(page, _listed(page, "rules", rule_grid("", page.rows, page.names, query.by)))


@command(app)
def itemsets(
    installation: Installation, query: ItemsetQuery, model: Model = "baskets", version: VersionNumber = None
) -> Answer:
    """List the frequent itemsets, commonest first."""
    page = baskets.itemsets(installation, model, query, version)
    rows = [[named(row.items, page.names), f"{row.count:,}", f"{row.support:.2%}"] for row in page.rows]
    return Answer(page, _listed(page, "itemsets", Grid("", ["Items", "Baskets", "Support"], rows)))


@command(app)
def prospects(
    installation: Installation,
    query: ProspectQuery,
    model: Model = "baskets",
    version: VersionNumber = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write all of them to this file.")] = None,
) -> Answer:
    """List the customers who bought a rule's left side but not its right."""
    page = baskets.prospects(installation, model, query, version, out)
    blocks = _listed(page, "customers", Grid("", ["Customer"], [[customer] for customer in page.rows]))
    return Answer(page, [*blocks, Note(f"Wrote all of them to {out}.")] if out else blocks)


@command(app)
def companions(
    installation: Installation, query: CompanionQuery, model: Model = "baskets", version: VersionNumber = None
) -> Answer:
    """List what else is in the baskets that hold some items."""
    page = baskets.companions(installation, model, query, version)
    among = "" if page.similar_customers is None else f", among {page.similar_customers:,} similar customers"
    rows = [[named([r.item], page.names), f"{r.count:,}", f"{r.share:.1%}", f"{r.lift:.2f}"] for r in page.rows]
    grid = Grid(f"In {page.baskets:,} matching baskets{among}", ["Item", "Baskets", "Share", "Lift"], rows)
    return Answer(page, _listed(page, "items", grid))


def _listed(page: Page[Any], nouns: str, grid: Grid) -> list[Block]:
    if not page.total:
        return [Note(f"No {nouns} match.")]
    return [grid, Note(f"{len(page.rows):,} of {page.total:,} {nouns}.", "quiet")]
