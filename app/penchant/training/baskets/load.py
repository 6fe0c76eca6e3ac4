"""A stored version of association rules, as the library's objects."""

from penchant.domain.kinds import BASKETS
from penchant.training.baskets.options import TOO_MANY_TO_KEEP
from penchant.training.stored import Stored
from penchant_models.baskets.baskets import Baskets
from penchant_models.baskets.fit import FittedBaskets
from penchant_models.baskets.sales import Sales
from penchant_models.errors import BadInput
from penchant_models.parts import Parts


def load(model: Stored) -> FittedBaskets:
    own, kept = model.of(BASKETS), [] if TOO_MANY_TO_KEEP in model.origin.notes else [baskets_of(model)]
    sales = Sales(Parts.here(*kept), own.rows("items"))
    return FittedBaskets(own.scorer, own.report, own.rows("rules"), own.rows("itemsets"), sales)


def baskets_of(model: Stored) -> Baskets:
    if TOO_MANY_TO_KEEP in model.of(BASKETS).origin.notes:
        raise BadInput(TOO_MANY_TO_KEEP)
    return Baskets.from_frame(model.rows("baskets").rename({"customer_id": "customer"}), model.rows("items"))
