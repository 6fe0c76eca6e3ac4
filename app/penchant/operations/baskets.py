"""Questions about a baskets model."""

from pathlib import Path
from typing import TYPE_CHECKING

from penchant.domain.kinds import BASKETS
from penchant.operations import models
from penchant.operations.installation import Installation
from penchant_models.baskets.queries import (
    CompanionQuery,
    Companions,
    ItemsetPage,
    ItemsetQuery,
    ProspectPage,
    ProspectQuery,
    RulePage,
    RuleQuery,
)

if TYPE_CHECKING:
    from penchant_models.baskets.baskets import Baskets


def rules(installation: Installation, name: str, query: RuleQuery, version: int | None = None) -> RulePage:
    from penchant_models.baskets.browse import top_rules

    stored = models.stored(installation, name, version).of(BASKETS)
    return top_rules(stored.rows("rules"), stored.rows("items"), query)


def itemsets(installation: Installation, name: str, query: ItemsetQuery, version: int | None = None) -> ItemsetPage:
    from penchant_models.baskets.browse import top_itemsets

    stored = models.stored(installation, name, version).of(BASKETS)
    return top_itemsets(stored.rows("itemsets"), stored.rows("items"), query)


def prospects(
    installation: Installation, name: str, query: ProspectQuery, version: int | None = None, out: Path | None = None
) -> ProspectPage:
    """A page of the customers. `out` gets all of them."""
    from penchant.tables.writer import write_table
    from penchant_models.baskets import questions

    customers = questions.prospects(_baskets(installation, name, version), query.left, query.right)
    if out:
        write_table([customers.to_frame("customer_id")], out)
    return ProspectPage(total=len(customers), rows=customers.slice(query.offset, query.limit).to_list())


def companions(installation: Installation, name: str, query: CompanionQuery, version: int | None = None) -> Companions:
    from penchant_models.baskets import questions

    return questions.companions(_baskets(installation, name, version), query)


def _baskets(installation: Installation, name: str, version: int | None) -> "Baskets":
    from penchant.training.baskets.load import baskets_of

    return baskets_of(models.stored(installation, name, version))
