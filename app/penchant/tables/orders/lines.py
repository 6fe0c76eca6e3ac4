"""A table as order lines: read whole, in batches, or in parts on a cluster."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from operator import itemgetter
from typing import TypeVar

import polars as pl

from penchant.tables.cluster import Cluster, by_key, read_parts
from penchant.tables.orders import account
from penchant.tables.orders.plan import NAMES, Plan
from penchant.tables.orders.tally import Tally
from penchant.tables.source import Notes
from penchant.tables.table import Table
from penchant_models.parts import Parts

Result = TypeVar("Result")


@dataclass
class OrderLines:
    """Lines with those of these columns that were wanted and that the table has, and then the extra ones.

    `order`, `customer_id`, `item`, `item_name` and `item_category` are text, `date` is a time without a zone, and
    `quantity` and `amount` are floats, negative for a return. The amount is net of discounts and refunds, and an
    order's total stands once. When the last line has been read, what was understood is added to the table's notes,
    or the reading is refused.
    """

    table: Table
    plan: Plan
    needs: Collection[str]
    platform: str = ""
    doubts: list[str] = field(default_factory=list)
    """Why a column was passed over, or will keep a model from learning."""
    is_settled: bool = False
    """Whether the table held order lines already, so that there is nothing to check or to say."""
    tally: Tally = field(default_factory=Tally)
    """The counts of all the lines, once they have been read."""

    @property
    def currency(self) -> str | None:
        """The ISO code of the amounts, once they have been read, if the table gives one."""
        return account.currency(self.plan, self.tally)

    @property
    def columns(self) -> dict[str, str]:
        """The table's own column for each role."""
        return self.plan.wanted_columns

    @property
    def names(self) -> dict[str, str]:
        """The column that each role has in the lines."""
        return {role: NAMES[role] for role in [*self.columns, *["order"] * self.plan.implies_orders]}

    def read(self) -> pl.DataFrame:
        lines, tally = self.plan.lines(self.table.read(self.plan.types))
        self._conclude(tally)
        return lines

    def batches(self) -> Iterator[pl.DataFrame]:
        """As `read`, in bounded memory unless an order's lines must be weighed together."""
        if self.plan.by_order:
            yield self.read()
            return
        whole = Tally()
        for lines, tally in map(self.plan.lines, self.table.batches(self.plan.types)):
            whole.add(tally)
            yield lines
        self._conclude(whole)

    def each_part(self, cluster: Cluster, work: Callable[[pl.DataFrame], Result]) -> Parts[Result]:
        """What `work` makes of each part of the lines, on the cluster."""
        plan, table = self.plan, self.table
        if plan.by_order:
            rows = read_parts(table, cluster, plan.types)
            rows = by_key(rows, itemgetter(plan.columns[plan.order_key[0]]), cluster.parts_for(rows.total(len)))
            done = rows.map(partial(_worked, plan, work))
        else:
            readers = table.partitions(plan.types, spread=cluster.map)
            done = cluster.noting([partial(_read_and_worked, plan, work, read) for read in readers], table.notes)
        self._conclude(done.map(itemgetter(1)).reduce(_added))
        return done.map(itemgetter(0))

    def _conclude(self, tally: Tally) -> None:
        self.tally = tally
        if not self.is_settled:
            account.check(self.plan, tally, self.needs)
            for note in *account.notes(self.plan, tally, self.needs, self.platform), *self.doubts:
                self.table.notes.add(note)


def _worked(plan: Plan, work: Callable[[pl.DataFrame], Result], rows: pl.DataFrame) -> tuple[Result, Tally]:
    lines, tally = plan.lines(rows)
    return work(lines), tally


def _read_and_worked(
    plan: Plan, work: Callable[[pl.DataFrame], Result], read: Callable[[Notes], pl.DataFrame], notes: Notes
) -> tuple[Result, Tally]:
    return _worked(plan, work, read(notes))


def _added(tallies: Sequence[Tally]) -> Tally:
    whole = Tally()
    for tally in tallies:
        whole.add(tally)
    return whole
