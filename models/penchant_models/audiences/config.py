"""What can be asked of the audience search."""

from pydantic import Field

from penchant_models.config import Strict


class SearchConfig(Strict):
    reach: float = Field(0.1, title="SHARE", ge=0.005, le=0.9)
    """The share of visitors to reach: 0.1 is 10%."""
    without: tuple[str, ...] = Field((), title="FEATURE")
    """A feature that the rule must not test."""
    max_clauses: int = Field(3, ge=1, le=3)
    """The most alternatives that the rule may join with "or"."""
    max_conditions: int = Field(3, ge=1, le=3)
    """The most conditions in each alternative."""
    seed: int = Field(0, ge=0)
    """The same rows and seed give the same rule."""
