"""Frequent itemsets and association rules from past baskets, and the offers that they give for a cart."""

from typing import TYPE_CHECKING

from penchant_models.lazy import export_lazily

if TYPE_CHECKING:
    from penchant_models.baskets.browse import top_rules
    from penchant_models.baskets.config import BasketsConfig
    from penchant_models.baskets.fit import FittedBaskets, fit
    from penchant_models.baskets.queries import CompanionQuery, RuleQuery
    from penchant_models.baskets.questions import companions, prospects
    from penchant_models.baskets.report import BasketsReport
    from penchant_models.baskets.scorer import Scorer

__all__ = [
    "BasketsConfig",
    "BasketsReport",
    "CompanionQuery",
    "FittedBaskets",
    "RuleQuery",
    "Scorer",
    "companions",
    "fit",
    "prospects",
    "top_rules",
]
export_lazily(__name__)
