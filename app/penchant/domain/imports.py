"""What an import of customers, orders or items is told, and what it reports."""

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


class ItemColumns(Strict):
    """Which column holds each field. One that is left unnamed is taken if its header is unmistakable."""

    item: str | None = Field(None, title="COL")
    """The item's id, as orders and pages spell it."""
    name: str | None = Field(None, title="COL")
    """The name that visitors see."""
    category: str | None = Field(None, title="COL")
    """The category, by which offers can be filtered."""
    price: str | None = Field(None, title="COL")
    """The price."""
    margin: str | None = Field(None, title="COL")
    """Profit as a share of the price: 0.35 or 35%."""
    cost: str | None = Field(None, title="COL")
    """What one costs the shop. With the price, it gives the margin."""
    stock: str | None = Field(None, title="COL")
    """How many are left. At zero, it is not offered."""
    url: str | None = Field(None, title="COL")
    """The address of its page."""
    image: str | None = Field(None, title="COL")
    """The address of its picture."""
    hidden: str | None = Field(None, title="COL")
    """Yes for what is never offered."""
    sensitive: str | None = Field(None, title="COL")
    """Yes for what never causes an offer."""
    drop: tuple[str, ...] = Field((), title="COL")
    """A column that is not kept. The others become attributes, which filters can test."""


class OrderImport(OrderOptions):
    replace: bool = False
    """Forget every order that was imported before and is not in this data."""


class Import(NamedTuple):
    """An import that a job can run in place of a training."""

    title: str
    options: type[BaseModel]


IMPORTS = {
    "customers": Import("Import customers' traits", CustomerColumns),
    "items": Import("Import the catalogue", ItemColumns),
    "orders": Import("Import past orders", OrderImport),
}
"""The import that each kind of job stands for."""
PERSONAL_IMPORTS = ("customers", "orders")
"""The imports that change what is held on people, and so are for admins."""


class Loaded(Strict):
    """What an import stored."""

    summary: str
    notes: list[str]

    @property
    def blocks(self) -> list[Block]:
        return [*(Note(note, "quiet") for note in self.notes), Note(self.summary)]


class LoadedCustomers(Loaded):
    customers: int
    traits: list[str]


class LoadedItems(Loaded):
    items: int


class LoadedOrders(Loaded):
    customers: int
    orders: int
    value: float
