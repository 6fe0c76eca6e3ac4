"""Segments: clusters of visitors who buy, or do not, for the same reasons."""

from typing import TYPE_CHECKING

from penchant_models.lazy import export_lazily

if TYPE_CHECKING:
    from penchant_models.segments.config import SegmentsConfig
    from penchant_models.segments.explained import Explained
    from penchant_models.segments.fit import Segments, fit

__all__ = ["Explained", "Segments", "SegmentsConfig", "fit"]
export_lazily(__name__)
