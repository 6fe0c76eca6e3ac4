"""Whom an offer changes: each arm's effect on each visitor, learned from a randomised test."""

from typing import TYPE_CHECKING

from penchant_models.lazy import export_lazily

if TYPE_CHECKING:
    from penchant_models.uplift.config import UpliftConfig
    from penchant_models.uplift.fit import Uplift, fit
    from penchant_models.uplift.report import UpliftReport
    from penchant_models.uplift.scorer import Scorer

__all__ = ["Scorer", "Uplift", "UpliftConfig", "UpliftReport", "fit"]
export_lazily(__name__)
