"""`read_orders` settles, from a table's headers and first rows, how it becomes order lines."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from penchant.domain.order_lines import OrderOptions
from penchant.tables.orders.columns import Columns
from penchant.tables.orders.currencies import currency_of
from penchant.tables.orders.headers import Headers
from penchant.tables.orders.layout import find_blanks, find_list
from penchant.tables.orders.lines import OrderLines
from penchant.tables.orders.money import Money
from penchant.tables.orders.plan import NAMES, ROLES, Plan
from penchant.tables.orders.readings import MoneyReader, TwoReadings
from penchant.tables.orders.sales import Sales
from penchant.tables.orders.sample import Sample
from penchant.tables.orders.summaries import find_summaries
from penchant.tables.reshaping import ROW
from penchant.tables.roles import refuse_shared
from penchant.tables.survey import ColumnType
from penchant.tables.table import Table
from penchant_models.errors import BadInput

__all__ = ["ROLES", "OrderLines", "read_orders"]

SAMPLE_ROWS = 20_000
MOST_SAMPLE_ROWS = 2_000_000
"""So many are looked at before two readings of the money are refused, or if the first rows hold few sales."""
_ENOUGH_SALES = 1_000


def read_orders(
    table: Table,
    given: OrderOptions,
    needs: Collection[str] = ("customer", "date", "amount"),
    wants: Collection[str] = ROLES,
    extra: Mapping[str, ColumnType] | None = None,
    *,
    settled: bool = False,
) -> OrderLines:
    """The table as lines with the roles in `needs`, without which it is refused, and those in `wants` that it has.

    Where an order is needed and the table has no id for it, a customer's lines of one day are one. A `settled` table
    already holds order lines, under their own names or the given ones, and is taken as it is.
    """
    request = _Request(table, given, needs, tuple(role for role in ROLES if role in needs or role in wants))
    lines = request.as_it_is() if settled else request.as_understood()
    for role, name in lines.names.items():
        if name in (extra or {}) and lines.columns.get(role) != name:
            raise BadInput(f"The column {name!r} has the name of a role that another column has. Rename it.")
    others = {name: kind for name, kind in (extra or {}).items() if name not in lines.names.values()}
    return replace(lines, plan=replace(lines.plan, extra=others))


@dataclass(frozen=True)
class _Request:
    """What a caller asks of a table, and the steps by which a plan is made for it."""

    table: Table
    given: OrderOptions
    needs: Collection[str]
    wanted: tuple[str, ...]

    def as_it_is(self) -> OrderLines:
        named = {role: getattr(self.given, role) or NAMES[role] for role in self.wanted}
        columns = {role: name for role, name in named.items() if name in self.table.columns}
        money = Money(columns.pop("amount")) if "amount" in columns else None
        plan = Plan(columns, self.wanted, money, implies_orders=self._check_roles(columns, money))
        return OrderLines(self.table, plan, self.needs, is_settled=True)

    def as_understood(self) -> OrderLines:
        table = self.table
        headers = self._first_headers()
        sample = Sample.of(table, SAMPLE_ROWS, filtered=False)
        headers, of_orders = self._reshape(headers, sample)
        if table.spread or table.as_above or table.filters:
            sample = Sample.of(table, SAMPLE_ROWS)
        try:
            return self._understand(headers, of_orders, sample)
        except TwoReadings:  # The first rows may hold only parts of orders, and a refusal should show whole totals.
            return self._understand(headers, of_orders, Sample.of(table, MOST_SAMPLE_ROWS))

    def _first_headers(self) -> Headers:
        """Without the options that may name a field in a list, such as `items.sku`, which is no column as yet."""
        in_list = {role: None for role, name in self.given if name and "." in name and name not in self.table.columns}
        headers = Headers(self.table, self.given.model_copy(update=in_list))
        has_lists = in_list or headers.every("list") or headers.platform.entries
        if "item" in self.needs and not (has_lists or headers.every("item")):
            raise self.table.lacks("item")
        return headers

    def _reshape(self, headers: Headers, sample: Sample) -> tuple[Headers, set[str]]:
        """Gives each line a full row. Returns the headers, and the columns that an order's lines thereby share."""
        table, given = self.table, self.given
        if spread := table.spread or find_list(sample, headers):
            table.reshape(spread)
            headers = Headers(table, given, spread.column)
            return headers, set(filter(headers.is_outside_list, table.columns))
        if blanks := table.as_above or find_blanks(sample, headers):
            table.reshape(blanks)
        return Headers(table, given), set(blanks.columns if blanks else ())

    def _understand(self, headers: Headers, of_orders: set[str], sample: Sample) -> OrderLines:
        self.table.check_some_row_is_kept(len(sample))
        sales = Sales.of(self.table, sample, headers, takes_views="amount" not in self.needs)
        is_sale = sales.meanings_in(sample).is_null()
        if is_sale.sum() < _ENOUGH_SALES and not sample.is_whole and len(sample) < MOST_SAMPLE_ROWS:
            return self._understand(headers, of_orders, Sample.of(self.table, 10 * len(sample)))
        sample = sample.only(is_sale) if is_sale.any() else sample
        columns, money = Columns(sample, headers, self.wanted), None
        if summaries := find_summaries(sample, headers, columns):
            sales = replace(sales, summaries=summaries)
            sample = sample.only(sales.meanings_in(sample).is_null())
            columns = Columns(sample, headers, self.wanted)
        if "amount" in self.wanted:
            money = MoneyReader(sample, headers, columns, of_orders, self.given.amount_per).read()
        plan = self._plan(columns, money, sales, names_items="item" not in headers.given and columns.names_items())
        needs = {*self.needs, *(("customer", "date") if plan.implies_orders and ROW not in plan.columns else ())}
        return OrderLines(self.table, plan, needs, headers.platform.name, columns.doubts + sales.doubts(sample))

    def _plan(self, columns: Columns, money: Money | None, sales: Sales, *, names_items: bool) -> Plan:
        found = columns.found | ({ROW: ROW} if self.table.spread and "order" not in columns.found else {})
        can_imply = self._check_roles(found, money)
        names_items &= "item" in self.wanted
        read = {*self.wanted, ROW, *["item_name"] * names_items}
        if money:
            read |= {"order", "customer", "date", "currency", *["quantity"] * bool(money.times)}
        used = {role: name for role, name in found.items() if role in read}
        may_refund = "order" in used and any(status.kind == "event" for status in sales.statuses)
        shares_money = money and (money.per_order or may_refund or (money.deductions and columns.has_long_orders()))
        return Plan(
            used,
            self.wanted,
            money,
            sales=sales,
            currency=self.given.currency and currency_of(self.given.currency),
            nobody={role: words for role in ("order", "customer") if role in used and (words := columns.nobody(role))},
            names_items=names_items,
            implies_orders=can_imply and columns.lacks_orders(),
            by_order=bool(shares_money) or ("order" in used and columns.leaves_blanks(sales.of_orders)),
        )

    def _check_roles(self, found: Mapping[str, str], money: Money | None) -> bool:
        """Refuses a needed role without a column. Returns whether orders are needed and can do without an id."""
        can_imply = "order" in self.needs and (ROW in found or {"customer", "date"} <= found.keys())
        present = {*found, *["amount"] * bool(money), *["order"] * can_imply}
        if lacking := [role for role in self.wanted if role in self.needs and role not in present]:
            raise self.table.lacks(lacking[0])
        refuse_shared({**found, **({"price" if money.times else "amount": money.column} if money else {})})
        return can_imply
