"""What is known of customers as a whole: how many there are, and what their traits and outside audiences are called."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from penchant.operations.installation import Installation
from penchant.operations.jobs.column_preview import MAX_SHARED_VALUES, MIN_SHARING_ROWS
from penchant.storage import customers
from penchant_models.config import Strict
from penchant_models.values import Value

SAMPLED_CUSTOMERS = 5000


class Holdings(Strict):
    with_traits: int
    imported_orders: int
    with_imported_orders: int


class Vocabulary(Strict):
    """The names of customers' traits and outside audiences. It names no person, so an editor may see it."""

    traits: dict[str, list[str]]
    """Each trait, with those of its values that many customers share."""
    audiences: list[str]


def holdings(installation: Installation) -> Holdings:
    with installation.database.read() as connection:
        with_traits, orders, buyers = customers.counts(connection)
    return Holdings(with_traits=with_traits, imported_orders=orders, with_imported_orders=buyers)


def vocabulary(installation: Installation) -> Vocabulary:
    """Collects the traits and audiences of the customers who were last imported or reported."""
    with installation.database.read() as connection:
        rows = customers.latest_reported(connection, SAMPLED_CUSTOMERS)
    values = defaultdict[str, list[Value]](list)
    for row in rows:
        for name, value in row.traits.items():
            values[name].append(value)
    audiences = sorted({name for row in rows for name in row.audiences})
    return Vocabulary(traits={name: _shared(values[name]) for name in sorted(values)}, audiences=audiences)


def _shared(values: Iterable[Value]) -> list[str]:
    commonest = Counter(value for value in values if isinstance(value, str)).most_common(MAX_SHARED_VALUES)
    return [value for value, count in commonest if count >= MIN_SHARING_ROWS]
