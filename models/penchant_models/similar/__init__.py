"""Similar items from a catalogue's text and attributes, for items that have no history."""

from typing import TYPE_CHECKING

from penchant_models.lazy import export_lazily

if TYPE_CHECKING:
    from penchant_models.similar.config import SimilarConfig
    from penchant_models.similar.fit import Similar, fit
    from penchant_models.similar.report import SimilarReport
    from penchant_models.similar.scorer import Scorer

__all__ = ["Scorer", "Similar", "SimilarConfig", "SimilarReport", "fit"]
export_lazily(__name__)
