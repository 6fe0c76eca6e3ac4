"""Chooses each role's column from those that the headers propose, by what the values show."""

from collections.abc import Collection

import polars as pl

from penchant.tables.orders.headers import Headers
from penchant.tables.orders.sample import Sample
from penchant.tables.platforms import named
from penchant.tables.reshaping import ROW
from penchant.tables.roles import candidates
from penchant.tables.values.text import ids_and_rounded
from penchant_models.errors import BadInput, Option
from penchant_models.values import fold

_ENOUGH_ORDERS = 20
_PLACEHOLDERS = ("(not set)", "(none)", "guest", "anonymous", "unknown")


class Columns:
    """The column of each role, in `found`.

    Roles that are not `wanted` are only evidence, and are never refused. Nor is the order where no items are wanted.
    """

    def __init__(self, sample: Sample, headers: Headers, wanted: Collection[str]) -> None:
        self._sample, self._headers = sample, headers
        self._wanted = set(wanted) if "item" in wanted else set(wanted) - {"order"}
        self.found: dict[str, str] = {}
        self.doubts: list[str] = []
        """What was passed over, or will keep a model from learning, and why."""
        for role in "item", "order", "customer", "date", "quantity", "currency", "item_name", "item_category":
            if name := headers.given.get(role) or self._choose(role):
                self.found[role] = name
        self._confirm_order()
        self._confirm_customer()

    def order_key(self) -> pl.Series | None:
        """What the sample's lines of one order share: its id, or else the customer and the time."""
        if "order" not in self.found and ROW in self._sample.cells.columns:
            return self._sample.cells[ROW].hash()
        roles = ["order", "customer"] if "order" in self.found else ["customer", "date"]
        parts = [self._sample.text(self.found[role]) for role in roles if role in self.found]
        if "order" not in self.found and len(parts) < 2:
            return None
        own = pl.int_range(len(parts[0]), dtype=pl.UInt64, eager=True)
        return pl.DataFrame(dict(zip(roles, parts, strict=False))).hash_rows().zip_with(parts[0].is_not_null(), own)

    def has_long_orders(self) -> bool:
        """Whether some order with an id has several lines."""
        key = self.order_key() if "order" in self.found or ROW in self._sample.cells.columns else None
        return key is not None and not key.is_unique().all()

    def leaves_blanks(self, statuses: list[str]) -> bool:
        """Whether some order has its customer, date or status on only some of its lines, as after a sort by item."""
        shared = {*statuses, *(self.found[role] for role in ("customer", "date") if role in self.found)}
        gapped = [self._sample.text(name) for name in shared if self._sample.text(name).has_nulls()]
        if "order" not in self.found or not gapped:
            return False
        orders = self._sample.text(self.found["order"])
        return any(
            orders.filter(cells.is_null()).is_in(orders.filter(cells.is_not_null()).implode()).any() for cells in gapped
        )

    def lacks_orders(self) -> bool:
        return "order" not in self.found or self._sample.filled(self.found["order"]) < 0.5

    def nobody(self, role: str) -> list[str]:
        """The ids that stand for a blank. WooCommerce calls every guest 0, which elsewhere may be one person."""
        counts = dict(self._sample.text(self.found[role]).drop_nulls().value_counts(name="\0rows").rows())
        zeros = counts.pop("0", 0)
        is_everyone = zeros > 5 * max(counts.values(), default=zeros)
        return [text for text in counts if text.lower() in _PLACEHOLDERS] + ["0"] * is_everyone

    def names_items(self) -> bool:
        """Whether some lines have a name for their item, but no id."""
        if not {"item", "item_name"} <= self.found.keys():
            return False
        ids, names = (self._sample.text(self.found[role]) for role in ("item", "item_name"))
        return (ids.is_null() & names.is_not_null()).any()

    def _choose(self, role: str) -> str | None:
        """The surest column that is not mostly empty beside another."""
        sample, taken = self._sample, set(self.found.values())
        ranks = [[name for name in rank if name not in taken] for rank in self._headers.ranks(role)]
        fitting = [[name for name in rank if self._fits(role, name)] for rank in ranks]
        if not any(fitting):
            # The column is then refused with its line, or as empty, if the role is needed.
            unfit = (rank[0] for rank in ranks if rank and fold(rank[0]) != "data")  # A date only in some languages.
            return next(unfit, None) if role in ("date", "item", "customer") else None
        enough = max(sample.filled(name) for rank in fitting for name in rank) / 2
        best = next(full for rank in fitting if (full := [name for name in rank if sample.filled(name) >= enough]))
        if not all(self._are_alike(role, best[0], name) for name in best[1:]):
            if role in ("item_name", "item_category"):
                return None
            if role in self._wanted and len(candidates(role, best)) > 1:
                raise BadInput(f"The {role} column could be {' or '.join(best)}. Name it with {Option(role)}.", role)
        first = next(name for rank in fitting for name in rank)
        if sample.filled(first) < enough and role in self._wanted:
            self.doubts.append(f"{first} is mostly empty, so {best[0]} is the {role.replace('_', ' ')}.")
        return best[0]

    def _are_alike(self, role: str, one: str, other: str) -> bool:
        """Whether either column would do. An order's id and its number do, since no request has to match them."""
        pairs = pl.DataFrame({"one": self._sample.text(one), "other": self._sample.text(other)})
        if role == "order":
            return pairs.n_unique() == pairs["one"].n_unique() == pairs["other"].n_unique()
        return pairs["one"].equals(pairs["other"])

    def _fits(self, role: str, name: str) -> bool:
        sample = self._sample
        if sample.cells[name].dtype.is_nested() or not sample.filled(name):
            return False
        if role == "order" and role not in self._wanted:
            return ids_and_rounded(sample.text(name), ())[1].is_empty()
        if role == "item_name" and fold(name) == "name":  # It is as likely the buyer's.
            return "item" in self.found and follows(sample.text(self.found["item"]), sample.text(name))
        if role == "date":
            return sample.holds_dates(name)
        return role != "quantity" or sample.holds_numbers(name)

    def _bare_id(self) -> str | None:
        """A column called just `id` is the order's, unless the rows are lines and it numbers them."""
        for name in set(named("id", self._sample.cells.columns)) - set(self.found.values()):
            numbers_lines = "item" in self.found and self._sample.text(name).is_unique().all()
            if "customer" in self.found and self._fits("order", name) and not numbers_lines:
                return name
        return None

    def _confirm_order(self) -> None:
        sample, found = self._sample, self.found
        if "order" not in self._headers.given and self.lacks_orders() and (bare := self._bare_id()):
            found["order"] = bare
        if "order" in self._headers.given or not {"order", "customer"} <= found.keys():
            return
        order, customer = found["order"], found["customer"]
        lines = pl.DataFrame({"order": sample.text(order), "customer": sample.text(customer)}).drop_nulls()
        # Some exports count each customer's orders from 1, and all the first orders would make one basket.
        if (lines.select((pl.col("customer").n_unique().over("order") > 1).mean()).item() or 0) > 0.5:
            if "order" in self._wanted and fold(order) != "id":
                raise BadInput(
                    f"Most values of {order!r} belong to several customers, so it does not tell orders apart. Add a "
                    f"column that joins it with {customer!r}, and name that with {Option('order')}. If they do share "
                    f"baskets, give {Option('order', order)}.",
                    "order",
                )
            del found["order"]

    def _confirm_customer(self) -> None:
        """Some shops make a new customer id for each order, and keep the person in another column."""
        customer = self.found.get("customer")
        if customer is None or "customer" not in self._wanted or self._buys_again(customer) is not False:
            return
        cause = f"Each value of {customer} is in one order only"
        others = (name for name in self._headers.every("customer") if name not in self.found.values())
        full = (name for name in others if 2 * self._sample.filled(name) > self._sample.filled(customer))
        if lasting := next(filter(self._buys_again, full), None):
            self.found["customer"] = lasting
            self.doubts.append(f"{cause}, so {lasting} is the customer.")
        elif self._sample.is_whole:
            self.doubts.append(
                f"{cause}, so nobody buys twice. If another column stays with a person, name it with "
                f"{Option('customer')}."
            )

    def _buys_again(self, customer: str) -> bool | None:
        """Whether any customer has two orders. None if there are too few orders to tell."""
        order = self.found.get("order") or self.found.get("date")
        if order is None:
            return None
        pairs = pl.DataFrame({"who": self._sample.text(customer), "order": self._sample.text(order)}).drop_nulls()
        orders = pairs.n_unique()
        return orders > pairs["who"].n_unique() if orders >= _ENOUGH_ORDERS else None


def follows(keys: pl.Series, values: pl.Series) -> bool:
    """Whether rows with the same key nearly always have the same value, as an item has its name or its price."""
    rows = pl.DataFrame({"key": keys, "value": values}).drop_nulls().sort("key", maintain_order=True)
    same = (rows["value"] == rows["value"].shift()).filter(rows["key"] == rows["key"].shift())
    return len(same) > 0 and same.sum() >= 0.9 * len(same)
