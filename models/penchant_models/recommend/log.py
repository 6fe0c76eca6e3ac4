"""Lines of purchases, views or ratings as sparse matrices: the one form that every method reads."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from penchant_models.matrices import binary, scale_rows
from penchant_models.recommend.profile import MAX_HALVINGS

MIN_REPEAT_SHARE = 0.01
VARIANT_STEPS, DISTANT_STEP = (1, 2, 3, 4), 100
MIN_LIKENESS = 0.01
VARIANT_ORDERS = 40.0


@dataclass(frozen=True)
class Log:
    """Row `o` of every field describes order `o`. A missing customer or level is -1."""

    orders: sparse.csr_array
    """Orders × items: 1 where the item was bought, viewed or liked."""
    ratings: sparse.csr_array | None
    """Orders × items, shifted so that the lowest rating is 1."""
    customers: NDArray[np.int32]
    levels: NDArray[np.int32]
    days: NDArray[np.float64]
    """Since 1970; all 0 if the data has no dates."""
    customer_count: int
    half_life_days: float

    @cached_property
    def item_count(self) -> int:
        return int(self.orders.shape[1])

    @property
    def end(self) -> float | None:
        """Just after the newest order: the next midnight where dates have no time, and otherwise the next second."""
        if not self.days.any():
            return None
        return float(self.days.max()) + (1 / 86_400 if (self.days % 1).any() else 1)

    def select(self, chosen: NDArray[Any]) -> Self:
        return replace(
            self,
            orders=self.orders[chosen],
            ratings=None if self.ratings is None else self.ratings[chosen],
            customers=self.customers[chosen],
            levels=self.levels[chosen],
            days=self.days[chosen],
        )

    def fading(self, speed: float = 1.0) -> NDArray[np.float32]:
        """Each order's weight: 1 for the newest, halving `speed` times per half-life, and never quite 0."""
        halvings = speed * (self.days.max() - self.days) / self.half_life_days
        return np.asarray(np.exp2(-np.minimum(halvings, MAX_HALVINGS)), np.float32)

    def shares(self, speed: float = 1.0) -> NDArray[np.float32]:
        """The faded share of orders that hold each item."""
        weights = self.fading(speed)
        return np.asarray(weights @ self.orders / weights.sum())

    @property
    def people(self) -> NDArray[np.int64]:
        """Who placed each order. Every anonymous order is taken to be someone else's."""
        return np.where(self.customers >= 0, self.customers, -1 - np.arange(len(self.customers)))

    def owners(self, weights: NDArray[np.float32] | None = None) -> sparse.csr_array:
        """Customers × orders. Multiplying by it sums each customer's orders."""
        known = np.flatnonzero(self.customers >= 0).astype(np.int32)
        values = np.ones(len(known), np.float32) if weights is None else weights[known]
        return sparse.csr_array((values, (self.customers[known], known)), (self.customer_count, len(self.customers)))

    @cached_property
    def times(self) -> sparse.csr_array:
        """Customers × items: in how many orders."""
        return self.owners() @ self.orders

    @cached_property
    def seen(self) -> sparse.csr_array:
        """Customers × items: 1 for all that the customer has had, liked or not."""
        return binary(self.times if self.ratings is None else self.owners() @ self.ratings)

    @cached_property
    def history(self) -> sparse.csr_array:
        """Customers × items, in (0, 1]: how much the item says of the customer's taste today."""
        faded = (self.owners(self.fading()) @ self.orders).sqrt()
        return scale_rows(faded, 1 / np.maximum(faded.max(axis=1).toarray(), 1e-9)) if faded.nnz else faded

    @cached_property
    def customer_ratings(self) -> sparse.csr_array:
        """Customers × items: the mean rating."""
        owners = self.owners()
        counts = owners @ binary(self.ratings)
        counts.data = 1 / counts.data
        return (owners @ self.ratings) * counts

    @cached_property
    def customer_levels(self) -> NDArray[np.int32]:
        """Each customer's latest level."""
        levels = np.full(self.customer_count, -1, np.int32)
        known = np.flatnonzero((self.customers >= 0) & (self.levels >= 0))
        by_day = known[np.argsort(self.days[known], kind="stable")]
        levels[self.customers[by_day]] = self.levels[by_day]
        return levels

    @cached_property
    def repeats(self) -> bool:
        """Whether customers come back to items that they have had. What has been rated is done with."""
        again = self.times.sum(dtype=np.float64) - self.times.nnz
        return self.ratings is None and bool(again >= MIN_REPEAT_SHARE * self.times.nnz)

    @cached_property
    def by_customer(self) -> bool:
        """Whether "goes together" means "had by one customer" rather than "in one order"."""
        alone = int((np.diff(self.orders.indptr) == 1).sum())
        return self.times.nnz > 0 and (not self.repeats or alone > self.orders.nnz / 2)

    @cached_property
    def together(self) -> sparse.csr_array:
        """The rows that item models learn from. Recent and small orders weigh more; the mean square entry is 1."""
        if self.by_customer:
            return sparse.vstack([binary(self.times), self.orders[self.customers < 0]], format="csr")
        sizes = np.diff(self.orders.indptr)
        weights = self.fading(0.5) / np.sqrt(np.maximum(sizes, 1))
        return scale_rows(self.orders, np.sqrt(weights / np.average(weights, weights=sizes)))

    @cached_property
    def together_with_variants(self) -> sparse.csr_array:
        """`together`, and a made-up order for each pair of items whose ids sort close, as a product's variants do.

        These lend an item that sells rarely its neighbours' links. They weigh by how much more alike such pairs have
        sold than distant ones, so where ids say nothing there are none.
        """
        rows, count = self.together, self.item_count
        if min(rows.shape[0], count - DISTANT_STEP) < count / 3:
            return rows
        columns = rows.T.tocsr()
        squares = (columns * columns).sum(axis=1)

        def likeness(step: int) -> float:
            products = (columns[:-step] * columns[step:]).sum(axis=1)
            return float(np.mean(products / (np.sqrt(squares[:-step] * squares[step:]) + 5)))

        parts, usual = [rows], likeness(DISTANT_STEP)
        for step in VARIANT_STEPS:
            if (surplus := likeness(step) - usual) > MIN_LIKENESS:
                sales = np.minimum(squares[:-step], squares[step:])
                weights = VARIANT_ORDERS * surplus * np.minimum(sales / 10 + 0.2, 1) * (sales > 0)
                parts.append(sparse.diags_array([np.sqrt(weights)] * 2, offsets=[0, step], shape=(count - step, count)))
        return sparse.vstack(parts, format="csr", dtype=np.float32)
