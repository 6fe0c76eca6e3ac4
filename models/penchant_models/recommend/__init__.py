"""Personal offers learned from purchases, views or ratings."""

from typing import TYPE_CHECKING

from penchant_models.lazy import export_lazily

if TYPE_CHECKING:
    from penchant_models.recommend.config import RecommenderConfig
    from penchant_models.recommend.fit import Recommender, fit
    from penchant_models.recommend.report import RecommenderReport
    from penchant_models.recommend.scorer import Scorer

__all__ = ["Recommender", "RecommenderConfig", "RecommenderReport", "Scorer", "fit"]
export_lazily(__name__)
