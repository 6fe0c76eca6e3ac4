"""The kinds of model, as far as a server must know them. How each is trained is its `Trainer`, in `training/`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic

from typing_extensions import TypeVar

from penchant.domain.names import checked_name
from penchant.domain.placements import BEST_SELLERS
from penchant_models import baskets, lifetime, propensity, recommend, similar, uplift
from penchant_models.errors import BadInput, Option
from penchant_models.report import Report

if TYPE_CHECKING:
    from penchant_models.saved import Saved

ReportT = TypeVar("ReportT", bound=Report, covariant=True, default=Report)
ScorerT = TypeVar("ScorerT", covariant=True, default=object)


@dataclass(frozen=True, slots=True)
class ProfileColumn:
    """A text column, in a table keyed by `version_id` and `customer_id`, that is published to customers' profiles."""

    table: str
    column: str


@dataclass(frozen=True, slots=True)
class Kind(Generic[ReportT, ScorerT]):
    """A kind of model. Its classes stand inside functions, so that they are imported only when a model needs them."""

    name: str
    purpose: str
    report: Callable[[], type[ReportT]]
    scorer: "Callable[[Saved], ScorerT] | None" = None
    """Opens the scorer that servers hold in memory."""
    profile: ProfileColumn | None = None
    named_after: str | None = None
    """The column option whose column gives a model its default name. Otherwise the kind does."""
    customer_option: str = "customer"
    """The option that names the column of customers' ids, in which erased people are looked for."""
    takes_any_column: bool = False
    """Whether a column that no option names is still learned from."""
    trains_on_cluster: bool = False
    learns_from_orders: bool = False
    """Whether the purchases in its file join customers' profiles."""

    def model_name(self, given: str | None, column: Callable[[str], str]) -> str:
        """The name that a model gets. `column` says which column an option names."""
        name = given or (column(self.named_after) if self.named_after else self.name)
        if name == BEST_SELLERS:
            raise BadInput(f"{name!r} is a source of offers already. Name the model with {Option('name')}.", "name")
        try:
            return checked_name(name)
        except BadInput as error:
            raise BadInput(f"{error.message} Name the model with {Option('name')}.", "name") from None

    def load_scorer(self, saved: "Saved") -> ScorerT:
        assert self.scorer, f"A {self.name} model has no scorer."
        return self.scorer(saved)


PROPENSITY = Kind(
    "propensity",
    "Learn who is likely to buy and why, as segments and audiences.",
    lambda: propensity.PropensityReport,
    lambda saved: propensity.Scorer.load(saved),
    named_after="target",
    customer_option="id",
    takes_any_column=True,
    trains_on_cluster=True,
)
RECOMMENDER = Kind(
    "recommender",
    "Learn personal offers from purchases, views or ratings.",
    lambda: recommend.RecommenderReport,
    lambda saved: recommend.Scorer.load(saved),
    ProfileColumn("customer_histories", "history"),
    learns_from_orders=True,
)
BASKETS = Kind(
    "baskets",
    "Find what sells together, as association rules.",
    lambda: baskets.BasketsReport,
    lambda saved: baskets.Scorer.load(saved),
    learns_from_orders=True,
    trains_on_cluster=True,
)
SIMILAR = Kind(
    "similar",
    "Find similar items from their text and attributes.",
    lambda: similar.SimilarReport,
    lambda saved: similar.Scorer.load(saved),
)
CLV = Kind(
    "clv",
    "Estimate what each customer is worth, in high, medium and low bins.",
    lambda: lifetime.LifetimeReport,
    profile=ProfileColumn("customer_values", "value_bin"),
    learns_from_orders=True,
    trains_on_cluster=True,
)
UPLIFT = Kind(
    "uplift",
    "Learn from a test whom each offer changes, and whether targeting pays.",
    lambda: uplift.UpliftReport,
    lambda saved: uplift.Scorer.load(saved),
    customer_option="id",
    takes_any_column=True,
)
KINDS: dict[str, Kind] = {kind.name: kind for kind in (PROPENSITY, RECOMMENDER, BASKETS, SIMILAR, CLV, UPLIFT)}
"""Sources of offers are asked in this order, unless an experience names its own."""
