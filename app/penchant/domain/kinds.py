"""The one list of the kinds of model. The rest of a kind is its folder in `training/`."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from penchant_models.saved import Saved


@dataclass(frozen=True, slots=True)
class ProfileColumn:
    """A text column, in a table keyed by `version_id` and `customer_id`, that is published to customers' profiles."""

    table: str
    column: str


@dataclass(frozen=True, slots=True)
class Kind:
    name: str
    purpose: str
    scorer: str | None = None
    """The class that servers load, named so that nothing is imported until a model of this kind is live."""
    profile: ProfileColumn | None = None
    named_after: str | None = None
    """The column option whose column gives a model its default name. Otherwise the kind does."""
    customer_option: str = "customer"
    """The option that names the column of customers' ids, in which erased people are looked for."""
    takes_any_column: bool = False
    """Whether a column that no option names is still learned from."""
    trains_on_cluster: bool = False

    def load_scorer(self, saved: "Saved") -> object:
        return resolve_name(self.scorer).load(saved) if self.scorer else None


KINDS = {
    kind.name: kind
    for kind in (
        Kind(
            "propensity",
            "Learn who is likely to buy and why, as segments and audiences.",
            "penchant_models.propensity.scorer:Scorer",
            named_after="target",
            customer_option="id",
            takes_any_column=True,
            trains_on_cluster=True,
        ),
        Kind(
            "recommender",
            "Learn personal offers from purchases, views or ratings.",
            "penchant_models.recommend.scorer:Scorer",
            ProfileColumn("customer_histories", "history"),
        ),
        Kind(
            "baskets",
            "Find what sells together, as association rules.",
            "penchant_models.baskets.scorer:Scorer",
            trains_on_cluster=True,
        ),
        Kind("similar", "Find similar items from their text and attributes.", "penchant_models.similar.scorer:Scorer"),
        Kind(
            "clv",
            "Estimate what each customer is worth, in high, medium and low bins.",
            profile=ProfileColumn("customer_values", "value_bin"),
            trains_on_cluster=True,
        ),
    )
}
"""Sources of offers are asked in this order, unless an experience names its own."""
