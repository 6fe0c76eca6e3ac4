"""Which columns may have each role in a table of orders, going by the user's options and the headers alone."""

from itertools import chain

from penchant.domain.order_lines import OrderOptions
from penchant.tables import roles
from penchant.tables.platforms import platform_of
from penchant.tables.reshaping import ROW
from penchant.tables.table import Table

_HEADER_ROLES = {"item_name": "name", "item_category": "category"}


class Headers:
    """The proposals for each role. `listed` is the column whose lists were spread over rows, if any."""

    def __init__(self, table: Table, given: OrderOptions, listed: str | None = None) -> None:
        self._listed = listed
        self._columns = [name for name in table.columns if name not in (ROW, listed)]
        self.platform = platform_of("orders", table.columns)
        named = given.model_dump(exclude={"currency", "amount_per"}, exclude_none=True)
        self.given = {role: table.column(role, name) for role, name in named.items()}
        if listed and self.given.get("item") == listed:
            del self.given["item"]

    def ranks(self, role: str) -> list[list[str]]:
        """The columns that may have the role, in groups of equals from the surest down."""
        if role in self.given:
            return [[self.given[role]]]
        role = _HEADER_ROLES.get(role, role)
        if known := self.platform.columns_for(role, self._columns):
            return [[name] for name in known]
        free = [name for name in self._columns if name not in self.given.values()]
        fields = {name: name.rpartition(".")[2] for name in free if "." in name}
        own = {name: field for name, field in fields.items() if self.is_listed(name)}
        others = {name: field for name, field in fields.items() if name not in own and role != "status"}
        spellings = own, {name: f"item {field}" for name, field in own.items()}, {name: name for name in free}, others
        ranks = [rank for headers in spellings for rank in roles.in_orders(role, headers)]
        # Beside a platform's own number for a product, its SKU is what catalogues and pages go by.
        skus = [name for name in chain.from_iterable(ranks[:1]) if role == "item" and name.lower().endswith("sku")]
        return [skus, *ranks] if skus else ranks

    def every(self, role: str) -> list[str]:
        return list(dict.fromkeys(chain.from_iterable(self.ranks(role))))

    def known(self, role: str) -> str | None:
        """The column that the platform has for the role."""
        return next(iter(self.platform.columns_for(role, self._columns)), None)

    def is_listed(self, column: str) -> bool:
        """Whether the column is a field of the entries in a list."""
        return bool(self._listed) and column.startswith(f"{self._listed}.")

    def is_outside_list(self, column: str) -> bool:
        """Whether the column's cells were repeated for each entry of a list."""
        return bool(self._listed) and not self.is_listed(column)
