"""What can be asked of segmentation."""

from pydantic import Field

from penchant_models.config import Strict

MOST_SEGMENTS = 12


class SegmentsConfig(Strict):
    segments: int | None = Field(None, ge=2, le=MOST_SEGMENTS)
    """How many segments to find. Unless given, it is chosen by stability."""
    without: tuple[str, ...] = ()
    """Features that the segments' rules must not test."""
    seed: int = Field(0, ge=0)
    """The same rows and seed give the same segments."""
