"""What an import of customers or of orders is told, and what it reports."""

from typing import NamedTuple

from pydantic import BaseModel, Field

from penchant.domain.order_lines import OrderOptions
from penchant_models.config import Strict
from penchant_models.summary import Block, Note


class CustomerColumns(Strict):
    customer: str | None = Field(None, title="COL")
    """The customer's id, as pages send it. Left unnamed, it is taken if its header is unmistakable."""
    drop: tuple[str, ...] = Field((), title="COL")
    """A column that is not stored."""


class OrderImport(OrderOptions):
    replace: bool = False
    """Forget every order that was imported before and is not in this data."""


class Import(NamedTuple):
    """An import that a job can run in place of a training."""

    title: str
    options: type[BaseModel]


IMPORTS = {
    "customers": Import("Import customers' traits", CustomerColumns),
    "orders": Import("Import past orders", OrderImport),
}
"""The import that each kind of job stands for."""


class Loaded(Strict):
    """What an import stored."""

    summary: str
    notes: list[str]
    customers: int

    @property
    def blocks(self) -> list[Block]:
        return [*(Note(note, "quiet") for note in self.notes), Note(self.summary)]


class LoadedCustomers(Loaded):
    traits: list[str]


class LoadedOrders(Loaded):
    orders: int
    value: float
