"""Customer lifetime value: a purchase log or a list of subscriptions in, each customer's value and bin out."""

from typing import TYPE_CHECKING

from penchant_models.lazy import export_lazily

if TYPE_CHECKING:
    from penchant_models.lifetime.breakdown import break_down
    from penchant_models.lifetime.config import LifetimeConfig
    from penchant_models.lifetime.fit import fit, fit_batches
    from penchant_models.lifetime.report import LifetimeReport
    from penchant_models.lifetime.simulate import simulate_purchases
    from penchant_models.lifetime.valuation import Valuation

__all__ = ["LifetimeConfig", "LifetimeReport", "Valuation", "break_down", "fit", "fit_batches", "simulate_purchases"]
export_lazily(__name__)
