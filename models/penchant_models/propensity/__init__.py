"""Who is likely to buy, and why: a boosted classifier whose exact SHAP values are compiled into look-up tables."""

from typing import TYPE_CHECKING

from penchant_models.lazy import export_lazily

if TYPE_CHECKING:
    from penchant_models.propensity.config import PropensityConfig
    from penchant_models.propensity.fit import Propensity, fit
    from penchant_models.propensity.report import PropensityReport
    from penchant_models.propensity.scorer import Scorer

__all__ = ["Propensity", "PropensityConfig", "PropensityReport", "Scorer", "fit"]
export_lazily(__name__)
